package org.cuttle;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.ObjectInputStream;
import java.util.Base64;
import org.cuttle.transport.TransportUnavailableException;
import org.junit.jupiter.api.Test;

/** Services such as Ratis pass exceptions between nodes. These were serialised by release 0.1.0. */
class SerialisedExceptionTest {
  @Test
  void aFailedRequestKeepsItsReason() throws Exception {
    Object read =
        deserialise(
            """
            rO0ABXNyACFvcmcuY3V0dGxlLlJlcXVlc3RGYWlsZWRFeGNlcHRpb27Zqzy4ba2gPgIAAUwABnJlYXNvbnQAEkxq
            YXZhL2xhbmcvU3RyaW5nO3hyABNqYXZhLmlvLklPRXhjZXB0aW9ubIBzZGUl8KsCAAB4cgATamF2YS5sYW5nLkV4
            Y2VwdGlvbtD9Hz4aOxzEAgAAeHIAE2phdmEubGFuZy5UaHJvd2FibGXVxjUnOXe4ywMABEwABWNhdXNldAAVTGph
            dmEvbGFuZy9UaHJvd2FibGU7TAANZGV0YWlsTWVzc2FnZXEAfgABWwAKc3RhY2tUcmFjZXQAHltMamF2YS9sYW5n
            L1N0YWNrVHJhY2VFbGVtZW50O0wAFHN1cHByZXNzZWRFeGNlcHRpb25zdAAQTGphdmEvdXRpbC9MaXN0O3hwcQB+
            AAh0ACJzZXJ2ZXIgZmFpbGVkIHRoZSByZXF1ZXN0OiBubyByb29tdXIAHltMamF2YS5sYW5nLlN0YWNrVHJhY2VF
            bGVtZW50OwJGKjw8/SI5AgAAeHAAAAAAc3IAH2phdmEudXRpbC5Db2xsZWN0aW9ucyRFbXB0eUxpc3R6uBe0PKee
            3gIAAHhweHQAB25vIHJvb20=
            """);

    RequestFailedException failure = (RequestFailedException) read;
    assertThat(failure.reason()).isEqualTo("no room");
    assertThat(failure.code()).isZero();
  }

  @Test
  void anUnavailableTransportGivesItsMessageAsItsReason() throws Exception {
    Object read =
        deserialise(
            """
            rO0ABXNyADJvcmcuY3V0dGxlLnRyYW5zcG9ydC5UcmFuc3BvcnRVbmF2YWlsYWJsZUV4Y2VwdGlvbqYbQaCCpUkQ
            AgAAeHIAE2phdmEuaW8uSU9FeGNlcHRpb25sgHNkZSXwqwIAAHhyABNqYXZhLmxhbmcuRXhjZXB0aW9u0P0fPho7
            HMQCAAB4cgATamF2YS5sYW5nLlRocm93YWJsZdXGNSc5d7jLAwAETAAFY2F1c2V0ABVMamF2YS9sYW5nL1Rocm93
            YWJsZTtMAA1kZXRhaWxNZXNzYWdldAASTGphdmEvbGFuZy9TdHJpbmc7WwAKc3RhY2tUcmFjZXQAHltMamF2YS9s
            YW5nL1N0YWNrVHJhY2VFbGVtZW50O0wAFHN1cHByZXNzZWRFeGNlcHRpb25zdAAQTGphdmEvdXRpbC9MaXN0O3hw
            cQB+AAh0AAlObyBkZXZpY2V1cgAeW0xqYXZhLmxhbmcuU3RhY2tUcmFjZUVsZW1lbnQ7AkYqPDz9IjkCAAB4cAAA
            AABzcgAfamF2YS51dGlsLkNvbGxlY3Rpb25zJEVtcHR5TGlzdHq4F7Q8p57eAgAAeHB4
            """);

    TransportUnavailableException failure = (TransportUnavailableException) read;
    assertThat(failure.reason()).isEqualTo("No device");
    assertThat(failure.cure()).isEmpty();
  }

  private static Object deserialise(String base64) throws Exception {
    byte[] bytes = Base64.getMimeDecoder().decode(base64);
    try (var in = new ObjectInputStream(new ByteArrayInputStream(bytes))) {
      return in.readObject();
    }
  }
}
