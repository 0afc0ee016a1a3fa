/* The floor: an echo over bare sockets, with no framing and no checksum.
 *
 *   floor SPIN STEP LINKS HOST                             serves one client, and prints its port
 *   floor SPIN STEP LINKS HOST PORT SIZE IN_FLIGHT COUNTER dials, and counts echoes in the file COUNTER
 *
 * STEP is the most that one call moves. Each ends when its peer does, or after ten minutes. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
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

/* A lone link stays out of epoll, which would cost each arrival a wake-up. */
static void add(int socket, int ready) {
  require(!setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "a socket");
  if (ready >= 0) epoll_ctl(ready, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN, {.fd = socket}});
}

static void serve(int socket) {
  for (;;) {
    long length = moved(recv(socket, buffer, step, spin ? MSG_DONTWAIT : 0));
    for (long at = 0; at < length;) at += moved(send(socket, buffer + at, length - at, MSG_NOSIGNAL));
  }
}

static void drive(int socket, long size, long in_flight, volatile long *echoes) {
  for (long sent = 0, received = 0;; *echoes = received / size) {
    long room = (received / size + in_flight) * size - sent, written = 0;
    if (room > 0) written = moved(send(socket, buffer, room < step ? room : step, MSG_DONTWAIT | MSG_NOSIGNAL));
    sent += written;
    if (!spin && room > 0 && written == 0) poll(&(struct pollfd){socket, POLLIN | POLLOUT, 0}, 1, -1);
    received += moved(recv(socket, buffer, step, spin || room > written ? MSG_DONTWAIT : 0));
  }
}

/* Either end of many links, each of which has no more than a step in flight. */
static void relay(int ready, long size, volatile long *echoes) {
  struct epoll_event events[64];
  for (long received = 0;; *echoes = received / size) {
    for (int i = 0, count = epoll_wait(ready, events, 64, spin ? 0 : -1); i < count; i++) {
      long length = moved(recv(events[i].data.fd, buffer, step, 0));
      received += moved(send(events[i].data.fd, buffer, length, MSG_NOSIGNAL));
    }
  }
}

int main(int count, char **arguments) {
  require(count == 5 || count == 9, "arguments");
  alarm(600);
  spin = atoi(arguments[1]);
  step = atol(arguments[2]);
  buffer = calloc(step, 1);
  int links = atoi(arguments[3]), ready = links > 1 ? epoll_create1(0) : -1, link = -1;
  struct sockaddr_in address = {.sin_family = AF_INET};
  require(buffer && inet_pton(AF_INET, arguments[4], &address.sin_addr), "an IPv4 address");
  if (count == 5) {
    int own = socket(AF_INET, SOCK_STREAM, 0);
    require(!bind(own, (void *)&address, sizeof address) && !listen(own, links), "listen");
    getsockname(own, (void *)&address, &(socklen_t){sizeof address});
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    for (int i = 0; i < links; i++) add(link = accept(own, NULL, NULL), ready);
    links > 1 ? relay(ready, 1, &(long){0}) : serve(link);
  }
  address.sin_port = htons(atoi(arguments[5]));
  long size = atol(arguments[6]), in_flight = atol(arguments[7]);
  long *echoes = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, open(arguments[8], O_RDWR), 0);
  require(echoes != MAP_FAILED, "mmap");
  for (int i = 0; i < links; i++) {
    add(link = socket(AF_INET, SOCK_STREAM, 0), ready);
    require(!connect(link, (void *)&address, sizeof address), "connect");
    if (links > 1) moved(send(link, buffer, size * in_flight, MSG_NOSIGNAL));
  }
  links > 1 ? relay(ready, size, echoes) : drive(link, size, in_flight, echoes);
}
