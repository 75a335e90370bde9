/* Times one-row calls from C, for serving.py and interfaces.py. Each loop writes a prediction and a
 * time for each row. */
#include <condex.h>
#include <stdint.h>
#include <time.h>

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#define TIME_EACH_ROW(call)                              \
  for (int i = 0; i < count; ++i, row += width, ++out) { \
    *out = 0;                                            \
    const int64_t start = nanoseconds();                 \
    call;                                                \
    seconds[i] = 1e-9 * (double)(nanoseconds() - start); \
  }

void time_condex(const condex_model* model, int count, int width, const double* row, double* out,
                 double* seconds) {
  TIME_EACH_ROW(condex_predict_one(model, row, width, NULL, CONDEX_PREDICTION, out, 1))
}

/* The prediction is the call's status. */
void time_quantiles(const condex_model* model, const double* levels, int level_count,
                    double* quantiles, int count, int width, const double* row, double* out,
                    double* seconds) {
  TIME_EACH_ROW(*out = condex_quantiles(model, row, 1, width, NULL, levels, level_count, quantiles,
                                        level_count, 1))
}

void time_lleaves(void (*forest)(const double*, double*, int32_t, int32_t), int count, int width,
                  const double* row, double* out, double* seconds) {
  TIME_EACH_ROW(forest(row, out, 0, 1))
}

void time_lightgbm(int (*predict)(void*, const void*, int64_t*, double*), void* config, int count,
                   int width, const double* row, double* out, double* seconds) {
  int64_t written = 0;
  TIME_EACH_ROW(predict(config, row, &written, out))
}
