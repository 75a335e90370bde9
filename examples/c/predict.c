/* Predicts one row with a model file.
 *
 *     predict MODEL_FILE VALUE...
 *
 * Give one value for each input; an empty one is missing, and a date is ISO 8601 or seconds.
 * With no values it lists the inputs.
 */
#include <condex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#endif

static void stop(const char* message) {
  fprintf(stderr, "predict: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(condex_status status) {
  if (status != CONDEX_OK) stop(condex_error_message());
}

static int is_date(const condex_model* model, size_t j) {
  condex_kind kind = CONDEX_NUMBER;
  check(condex_input_kind(model, j, &kind));
  return kind == CONDEX_DATE;
}

static void list_inputs(const condex_model* model, size_t inputs) {
  for (size_t j = 0; j < inputs; ++j) {
    condex_input_info input;
    check(condex_describe_input(model, j, &input));
    const char* holds = input.is_text ? "text" : is_date(model, j) ? "date" : "number";
    printf("%s: %s\n", input.name ? input.name : "(no name)", holds);
  }
}

static double read_value(const condex_model* model, size_t j, const char* text) {
  condex_input_info input;
  check(condex_describe_input(model, j, &input));
  double value = NAN;
  if (*text == '\0') return value;
  char* end = NULL;
  value = strtod(text, &end);
  if (*end == '\0' && !input.is_text) return value;
  /* A label, or a date in ISO 8601. The library refuses any other text. */
  check(condex_code_text(model, j, text, strlen(text), &value));
  return value;
}

static void print_class(const condex_model* model, size_t position) {
  condex_label label;
  check(condex_describe_class(model, position, &label));
  if (label.text) {
    puts(label.text);
  } else {
    printf("%.17g\n", label.number);
  }
}

static void predict(const condex_model* model, int classifies, char** values, size_t count) {
  size_t size = 0;
  check(condex_output_size(model, CONDEX_PREDICTION, &size));
  double* row = malloc(count * sizeof *row);
  double* out = malloc(size * sizeof *out);
  if (!row || !out) stop("out of memory");
  for (size_t j = 0; j < count; ++j) row[j] = read_value(model, j, values[j]);
  check(condex_predict_one(model, row, count, NULL, CONDEX_PREDICTION, out, size));
  if (classifies) {
    print_class(model, (size_t)out[0]);
  } else {
    for (size_t c = 0; c < size; ++c) printf("%.17g\n", out[c]);
  }
  free(out);
  free(row);
}

#ifdef _WIN32
/* condex takes UTF-8, and Windows passes arguments in a code page that may lack their letters. */
static void reread_as_utf8(int argc, char** argv) {
  int count = 0;
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  for (int i = 0; i < argc && i < count; ++i) {
    const int size = WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, NULL, 0, NULL, NULL);
    argv[i] = malloc((size_t)size);
    if (!argv[i]) stop("out of memory");
    WideCharToMultiByte(CP_UTF8, 0, wide[i], -1, argv[i], size, NULL, NULL);
  }
  LocalFree(wide);
}
#endif

int main(int argc, char** argv) {
#ifdef _WIN32
  reread_as_utf8(argc, argv);
#endif
  if (argc < 2) stop("usage: predict MODEL_FILE VALUE...");
  condex_model* model = NULL;
  check(condex_load(argv[1], &model));
  condex_model_info info;
  check(condex_describe(model, &info));
  if (argc == 2) {
    list_inputs(model, info.inputs);
  } else {
    predict(model, info.classes > 0, argv + 2, (size_t)argc - 2);
  }
  condex_free(model);
  return EXIT_SUCCESS;
}
