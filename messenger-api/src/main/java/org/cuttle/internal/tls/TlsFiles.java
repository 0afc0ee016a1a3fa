package org.cuttle.internal.tls;

import static java.lang.System.Logger.Level.INFO;
import static java.lang.System.Logger.Level.WARNING;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.System.Logger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import javax.net.ssl.SSLContext;
import org.cuttle.memory.log.Loggers;
import org.jspecify.annotations.Nullable;

/**
 * Makes an {@link SSLContext} from files of keys and certificates. It reads the files again each
 * time that it is asked for the context, and makes a new context if they have changed. Any thread
 * may call it.
 */
public final class TlsFiles implements Supplier<SSLContext> {
  private static final Logger LOG = Loggers.get("org.cuttle.tls.PemFiles");

  /**
   * What a file is for. The authorities are always needed. An end's own key comes either from
   * {@link #CERTIFICATE} and {@link #KEY} together, or from {@link #KEY_STORE}. A client may do
   * without a key.
   */
  public enum Role {
    CERTIFICATE("tlsCertificate"),
    KEY("tlsKey"),
    AUTHORITIES("tlsAuthorities"),
    KEY_STORE("tlsKeyStore"),
    PASSWORD("tlsPasswordFile"),
    AUTHORITIES_PASSWORD("tlsAuthoritiesPasswordFile");

    /** Its key in a settings file. */
    public final String key;

    Role(String key) {
      this.key = key;
    }
  }

  private final Map<Role, Path> paths;
  private Map<Role, KeyFile> loaded;
  private Credentials credentials;
  private SSLContext context;
  private @Nullable String lastComplaint;

  public TlsFiles(Map<Role, Path> paths) throws IOException {
    this.paths = new EnumMap<>(paths);
    this.loaded = readAll(this.paths);
    this.credentials = parse(loaded);
    this.context = credentials.newContext();
  }

  /** Files that are half replaced, or wrong, leave the last good ones in use. */
  @Override
  public synchronized SSLContext get() {
    try {
      Map<Role, KeyFile> current = readAll(paths);
      if (!current.entrySet().stream()
          .allMatch(each -> each.getValue().isSameAs(requireNonNull(loaded.get(each.getKey()))))) {
        Credentials parsed = parse(current);
        context = parsed.newContext();
        credentials = parsed;
        loaded = current;
        lastComplaint = null;
        LOG.log(
            INFO,
            "Loaded "
                + paths.getOrDefault(
                    Role.CERTIFICATE,
                    paths.getOrDefault(Role.KEY_STORE, paths.get(Role.AUTHORITIES)))
                + " again");
      }
    } catch (IOException e) {
      if (!Objects.equals(e.getMessage(), lastComplaint)) {
        LOG.log(WARNING, "Keeping the certificate in use. " + e.getMessage());
      }
      lastComplaint = e.getMessage();
    }
    return context;
  }

  public synchronized Credentials credentials() {
    return credentials;
  }

  private static Map<Role, KeyFile> readAll(Map<Role, Path> paths) throws IOException {
    Map<Role, KeyFile> files = new EnumMap<>(Role.class);
    for (Map.Entry<Role, Path> each : paths.entrySet()) {
      files.put(each.getKey(), read(each.getKey(), each.getValue()));
    }
    return files;
  }

  /**
   * What is given in place of a file's name may be the secret itself, so the error does not repeat
   * it.
   */
  private static KeyFile read(Role role, Path path) throws IOException {
    boolean isPassword = role == Role.PASSWORD || role == Role.AUTHORITIES_PASSWORD;
    if ((isPassword || path.toString().contains("-----")) && !Files.exists(path)) {
      throw new IOException(
          role.key
              + " names no file that exists. It takes the name of a file, and not what is in it.");
    }
    return KeyFile.read(path);
  }

  private static Credentials parse(Map<Role, KeyFile> files) throws IOException {
    char[] password = passwordIn(files.get(Role.PASSWORD), Credentials.NO_PASSWORD);
    char[] authoritiesPassword = passwordIn(files.get(Role.AUTHORITIES_PASSWORD), password);
    KeyFile authorities = requireNonNull(files.get(Role.AUTHORITIES));
    KeyFile store = files.get(Role.KEY_STORE);
    if (store == null && !files.containsKey(Role.KEY)) {
      return Credentials.trusting(authorities, authoritiesPassword);
    }
    return store != null
        ? Credentials.ofStore(store, password, authorities, authoritiesPassword)
        : Credentials.ofPem(
            requireNonNull(files.get(Role.CERTIFICATE)),
            requireNonNull(files.get(Role.KEY)),
            password,
            authorities,
            authoritiesPassword);
  }

  private static char[] passwordIn(@Nullable KeyFile file, char[] otherwise) {
    return file == null ? otherwise : file.password();
  }
}
