/** TLS around any link, by the JDK's {@code SSLEngine}, and the files and names that go with it. */
@NullMarked
package org.cuttle.tls;

import org.jspecify.annotations.NullMarked;
