// Two OpenMP threads, of which the second has so many times the work of the first.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  const long ratio = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
  puts("ready");
  fflush(stdout);
  for (;;) {
#pragma omp parallel num_threads(2)
    {
      const double end = omp_get_wtime() + (omp_get_thread_num() == 1 ? ratio : 1) * 0.002;
      while (omp_get_wtime() < end) {
        for (volatile int i = 0; i < 10000; ++i) continue;  // @region
      }
    }
  }
}
