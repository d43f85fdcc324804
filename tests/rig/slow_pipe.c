/* Copies stdin to stdout at about 16 MB/s, so that a test can act in the middle of a download. */
#include <unistd.h>

int main(void) {
    static char buffer[1 << 16];
    for (ssize_t count; (count = read(0, buffer, sizeof buffer)) > 0; usleep(count / 16))
        if (write(1, buffer, count) != count) return 1;
}
