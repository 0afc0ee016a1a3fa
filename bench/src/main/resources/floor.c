/* The floor: an echo over bare sockets, with no framing and no checksum.
 *
 *   floor SPIN STEP HOST                             serves one client, and prints its port
 *   floor SPIN STEP HOST PORT SIZE WINDOW COUNTER    dials, and counts echoes in the file COUNTER
 *
 * STEP is the most that one call moves. Each ends when its peer does, or after ten minutes. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int spin;
static long step;
static char *buffer;

static void require(int condition, const char *what) {
  if (!condition) perror(what), exit(1);
}

static long moved(long result) {
  if (result == 0 || (result < 0 && errno != EAGAIN)) exit(0);
  return result < 0 ? 0 : result;
}

static void no_delay(int socket) {
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void serve(int socket) {
  no_delay(socket);
  for (;;) {
    long length = moved(recv(socket, buffer, step, spin ? MSG_DONTWAIT : 0));
    for (long at = 0; at < length;) at += moved(send(socket, buffer + at, length - at, MSG_NOSIGNAL));
  }
}

static void drive(int socket, long size, long window, volatile long *echoes) {
  no_delay(socket);
  for (long sent = 0, received = 0;; *echoes = received / size) {
    long room = (received / size + window) * size - sent, written = 0;
    if (room > 0) written = moved(send(socket, buffer, room < step ? room : step, MSG_DONTWAIT | MSG_NOSIGNAL));
    sent += written;
    if (!spin && room > 0 && written == 0) poll(&(struct pollfd){socket, POLLIN | POLLOUT, 0}, 1, -1);
    received += moved(recv(socket, buffer, step, spin || room > written ? MSG_DONTWAIT : 0));
  }
}

int main(int count, char **arguments) {
  require(count == 4 || count == 8, "arguments");
  alarm(600);
  spin = atoi(arguments[1]);
  step = atol(arguments[2]);
  buffer = calloc(step, 1);
  struct sockaddr_in address = {.sin_family = AF_INET};
  require(buffer && inet_pton(AF_INET, arguments[3], &address.sin_addr), "an IPv4 address");
  int own = socket(AF_INET, SOCK_STREAM, 0);
  if (count == 4) {
    require(!bind(own, (void *)&address, sizeof address) && !listen(own, 1), "listen");
    getsockname(own, (void *)&address, &(socklen_t){sizeof address});
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    serve(accept(own, NULL, NULL));
  }
  address.sin_port = htons(atoi(arguments[4]));
  require(!connect(own, (void *)&address, sizeof address), "connect");
  long *echoes = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, open(arguments[7], O_RDWR), 0);
  require(echoes != MAP_FAILED, "mmap");
  drive(own, atol(arguments[5]), atol(arguments[6]), echoes);
}
