/* One direction of a 16 MB/s link, so that a test can act in the middle of a transfer. */
#include <sys/socket.h>
#include <unistd.h>

int main(void) {
    static char buffer[1 << 16];
    for (ssize_t count; (count = read(0, buffer, sizeof buffer)) > 0; usleep(count / 16))
        if (write(1, buffer, count) != count) break;
    shutdown(1, SHUT_RDWR); /* the other direction holds the socket open */
}
