/* A user directory that never answers, as LDAP with its server gone. */
#include <unistd.h>

int _nss_hung_getpwuid_r(void) {
    for (;;) pause();
}

int _nss_hung_getgrgid_r(void) {
    for (;;) pause();
}
