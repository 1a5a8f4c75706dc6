package minrisk.client;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.TlsChannelCredentials;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Objects;
import java.util.regex.Pattern;

/**
 * The server address and connection settings. Each setting except the timeout defaults to its
 * environment variable, such as MINRISK_SERVER. An empty string means unset.
 *
 * <p>A client uses TLS unless {@code plaintext} is set, or the host is loopback and neither {@code
 * ca} nor {@code cert} is given. By default, a token is therefore never sent unencrypted.
 */
public final class Options {
  private static final Pattern HOST_AND_PORT = Pattern.compile("[^/]+:\\d+");
  private static final Pattern LOOPBACK =
      Pattern.compile("(?i)(localhost|\\[::1]|127(\\.(25[0-5]|2[0-4]\\d|1?\\d?\\d)){3}):\\d+");

  String server = getEnv("SERVER").isEmpty() ? "127.0.0.1:50051" : getEnv("SERVER");
  String token = getEnv("TOKEN");
  Duration timeout = Duration.ofSeconds(30);
  private String ca = getEnv("CA");
  private String cert = getEnv("CERT");
  private String key = getEnv("KEY");
  private boolean plaintext = getEnv("PLAINTEXT").matches("(?i)1|true|yes|on");

  /** HOST:PORT. By default 127.0.0.1:50051. */
  public Options server(String hostAndPort) {
    server = hostAndPort;
    return this;
  }

  /** The token's secret, if the server requires one. */
  public Options token(String secret) {
    token = secret;
    return this;
  }

  /** A PEM file of trusted CA certificates, which replace the JVM's. */
  public Options ca(String file) {
    ca = file;
    return this;
  }

  /** PEM files that identify this client, for mutual TLS. The key is in PKCS #8. */
  public Options cert(String certFile, String keyFile) {
    cert = certFile;
    key = keyFile;
    return this;
  }

  /** Whether to disable TLS for any host. */
  public Options plaintext(boolean on) {
    plaintext = on;
    return this;
  }

  /** The timeout of a unary call that sets no deadline. By default 30 s. */
  public Options timeout(Duration duration) {
    timeout = duration;
    return this;
  }

  ChannelCredentials loadCredentials() {
    if (!HOST_AND_PORT.matcher(server).matches()) {
      throw new IllegalArgumentException("the server \"" + server + "\" is not HOST:PORT");
    }
    if (cert.isEmpty() != key.isEmpty()) {
      throw new IllegalArgumentException("mutual TLS needs both a cert and a key");
    }
    if (plaintext || (LOOPBACK.matcher(server).matches() && ca.isEmpty() && cert.isEmpty())) {
      return InsecureChannelCredentials.create();
    }
    var tls = TlsChannelCredentials.newBuilder();
    try {
      if (!ca.isEmpty()) {
        tls.trustManager(new File(ca));
      }
      if (!cert.isEmpty()) {
        tls.keyManager(new File(cert), new File(key));
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return tls.build();
  }

  private static String getEnv(String name) {
    return Objects.requireNonNullElse(System.getenv("MINRISK_" + name), "");
  }
}
