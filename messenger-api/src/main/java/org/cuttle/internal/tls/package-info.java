/** TLS around any link, by the JDK's {@code SSLEngine}, and the files and names that go with it. */
package org.cuttle.internal.tls;
