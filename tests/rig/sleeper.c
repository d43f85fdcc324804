/* Stands in for a job, and for an MPS server, which needs a GPU. It ignores its arguments. */
#include <unistd.h>

int main(void) { pause(); }
