/* Serves condex models from C, with no Python.
 *
 * A model is immutable, so any number of threads may use one at once. A function that returns a
 * condex_status leaves a message for condex_error_message() when it fails. Text is UTF-8.
 *
 * A row has one number for each input, in the order of the training columns. NaN is missing. A
 * boolean is 0 or 1, a date is UTC seconds since 1970, and a category of numbers is its label.
 * condex_code_text() gives the number for a text label, or for a date in ISO 8601. An unknown label
 * or code counts as missing, unless the model was loaded as strict.
 */
#ifndef CONDEX_H
#define CONDEX_H

/* NOLINTBEGIN: this is C. */
#include <stddef.h>

#if !defined(_WIN32)
#define CONDEX_API __attribute__((visibility("default")))
#elif defined(condex_EXPORTS)
#define CONDEX_API __declspec(dllexport)
#else
#define CONDEX_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct condex_model condex_model;

typedef enum condex_status {
  CONDEX_OK = 0,
  CONDEX_ERROR_INPUT = 1,  /* An argument or a value in a row cannot be used. */
  CONDEX_ERROR_FILE = 2,   /* The system could not read the file. */
  CONDEX_ERROR_FORMAT = 3, /* The bytes are not a model, or are truncated, damaged or too new. */
  CONDEX_ERROR_MEMORY = 4,
  CONDEX_ERROR_INTERNAL = 5
} condex_status;

/* What to predict. A classifier of several labels has two classes and a score for each label, and
 * gives one prediction or probability for each label. */
enum {
  CONDEX_SCORES = 0,       /* The raw scores, before the inverse link. */
  CONDEX_PREDICTION = 1,   /* The means, a transformer's features, or the position of a class. */
  CONDEX_PROBABILITIES = 2 /* One for each class. */
};

/* What an input holds. */
typedef enum condex_kind {
  CONDEX_NUMBER = 0, /* In a file of format version 1, dates and durations too. */
  CONDEX_CATEGORY = 1,
  CONDEX_ORDERED = 2, /* A category whose levels are in their order. */
  CONDEX_DATE = 3,
  CONDEX_DURATION = 4
} condex_kind;

/* The pointers in these three structures are valid until the model is freed. */
typedef struct condex_model_info {
  size_t inputs;
  size_t scores;    /* Raw scores for each row, and so the number of its offsets. */
  size_t classes;   /* 0 unless the model is a classifier. */
  int needs_offset; /* The model was fitted with an offset, and predicts only with one. */
} condex_model_info;

typedef struct condex_input_info {
  const char* name; /* NULL if the model was fitted without names. */
  int is_category;
  int is_text;   /* The input is a category whose labels are text. */
  size_t levels; /* 0 unless the input is a category. */
} condex_input_info;

typedef struct condex_label {
  const char* text; /* Ends in a zero byte. NULL if the label is a number. */
  size_t text_size; /* Without that byte. */
  double number;    /* The label if it is a number, else its position, which is its code. */
} condex_label;

/* Why this thread's latest failure happened. Valid until its next one. */
CONDEX_API const char* condex_error_message(void);

/* Both set *model to NULL when they fail. The bytes are not needed after the call. */
CONDEX_API condex_status condex_load(const char* path, condex_model** model);
CONDEX_API condex_status condex_load_memory(const void* bytes, size_t size, condex_model** model);
/* The same, but an unseen label, or a missing value in an input that had none at fit, is then a
 * CONDEX_ERROR_INPUT whose message names the input. */
CONDEX_API condex_status condex_load_strict(const char* path, condex_model** model);
CONDEX_API condex_status condex_load_memory_strict(const void* bytes, size_t size,
                                                   condex_model** model);
/* Accepts NULL. */
CONDEX_API void condex_free(condex_model* model);

CONDEX_API condex_status condex_describe(const condex_model* model, condex_model_info* info);
CONDEX_API condex_status condex_describe_input(const condex_model* model, size_t input,
                                               condex_input_info* info);
CONDEX_API condex_status condex_input_kind(const condex_model* model, size_t input,
                                           condex_kind* kind);
CONDEX_API condex_status condex_describe_level(const condex_model* model, size_t input,
                                               size_t level, condex_label* label);
CONDEX_API condex_status condex_describe_class(const condex_model* model, size_t position,
                                               condex_label* label);
/* The number of values that a row gives for this kind of output. */
CONDEX_API condex_status condex_output_size(const condex_model* model, int output, size_t* size);

/* The number that stands for `size` bytes of text in a row: a label's code, or NaN if it was not
 * seen at fit; or the seconds of a date in ISO 8601, or NaN if the text is empty. */
CONDEX_API condex_status condex_code_text(const condex_model* model, size_t input, const char* text,
                                          size_t size, double* code);

/* Predicts one row of `inputs` values on the calling thread, with no lock. It allocates only if the
 * row needs more than 48 kB of working memory. `offsets` has one value for each score, or is NULL.
 * `out` has room for `out_size` values. */
CONDEX_API condex_status condex_predict_one(const condex_model* model, const double* row,
                                            size_t inputs, const double* offsets, int output,
                                            double* out, size_t out_size);

/* The same for `count` rows. Rows, offsets and results each lie one row after another. `threads` is
 * the most to use: 0 and 1 mean the calling thread alone, and -1 all that the process may use. */
CONDEX_API condex_status condex_predict(const condex_model* model, const double* rows, size_t count,
                                        size_t inputs, const double* offsets, int output,
                                        double* out, size_t out_size, int threads);
CONDEX_API condex_status condex_predict_float(const condex_model* model, const float* rows,
                                              size_t count, size_t inputs, const double* offsets,
                                              int output, double* out, size_t out_size,
                                              int threads);

/* For a model that a ConditionalDistribution saved; any other gives CONDEX_ERROR_INPUT. The other
 * arguments are those of condex_predict. Each row gives its quantile at each of the `levels`, or
 * the two ends of its interval. Levels and `coverage` are strictly between 0 and 1. */
CONDEX_API condex_status condex_quantiles(const condex_model* model, const double* rows,
                                          size_t count, size_t inputs, const double* offsets,
                                          const double* levels, size_t level_count, double* out,
                                          size_t out_size, int threads);
CONDEX_API condex_status condex_intervals(const condex_model* model, const double* rows,
                                          size_t count, size_t inputs, const double* offsets,
                                          double coverage, double* out, size_t out_size,
                                          int threads);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
