/* A program's own exceptions, and their messages for C. Python writes its own from the same record.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/call.h"
#include "core/status.h"

#define NUMBER_BYTES 400 /* the largest double has 309 digits */
#define MOST_PRECISION 60
#define DIGITS "0123456789"

typedef struct {
    char text[KK_MESSAGE_BYTES];
    size_t used;
} message;

/* What C's text follows of a format spec: `[[fill]align][sign][0][width][.precision][type]`. */
typedef struct {
    char fill, align, sign, type;
    int width, precision;
} format;

static void append(message *to, const char *text, size_t bytes) {
    while (bytes-- && to->used < sizeof to->text - 1) to->text[to->used++] = *text++;
}

static format read_format(const char *spec, const char *end) {
    format read = {.fill = ' ', .precision = -1};
    char *after;
    if (end - spec > 1 && strchr("<>^=", spec[1])) read.fill = *spec++;
    if (strchr("<>^=", *spec)) read.align = *spec++;
    if (strchr("+ ", *spec)) read.sign = *spec++;
    spec += strspn(spec, "-z#");
    if (*spec == '0') read.fill = '0', read.align = read.align ?: '=';
    read.width = (int)strtol(spec, &after, 10);
    after += strspn(after, ",_");
    if (*after == '.') read.precision = (int)strtol(after + 1, &after, 10);
    if (read.precision > MOST_PRECISION) read.precision = MOST_PRECISION;
    read.type = after < end ? end[-1] : 0;
    return read;
}

/* printf follows the process's locale, and Python does not. */
static void use_a_point(char *text) {
    char *mark = text + strspn(text, "-" DIGITS);
    if (!*mark || *mark == 'e' || *mark == 'E') return;
    const char *rest = mark + strcspn(mark, DIGITS);
    *mark = '.';
    memmove(mark + 1, rest, strlen(rest) + 1);
}

static bool reads_back(const char *text, double number, char kind) {
    double read = strtod(text, NULL);
    if (kind == 'e') { /* It must lie within half a unit of the last of 11 bits. */
        double unit = 0x1p-24;
        while (unit * 2048 <= (number < 0 ? -number : number)) unit *= 2;
        return read - number < unit / 2 && number - read < unit / 2;
    }
    return kind == 'f' ? (float)read == number : read == number;
}

/* As `repr` does: the fewest digits that give the number back. */
static void spell_shortest(char *text, double number, char kind) {
    int decimals = 0;
    do sprintf(text, "%.*e", decimals, number);
    while (!reads_back(text, number, kind) && ++decimals < 17);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        sprintf(text, "%.*f", decimals > exponent ? decimals - exponent : 1, strtod(text, NULL));
}

static void spell_real(char *text, double number, char kind, format how) {
    int precision = how.precision < 0 ? 6 : how.precision;
    if (how.type == '%') number *= 100;
    if (!isfinite(number)) {
        strcpy(text, isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
    } else {
        switch (how.type ?: how.precision < 0 ? 'r' : 'g') {
        case 'r': spell_shortest(text, number, kind); break;
        case 'e': sprintf(text, "%.*e", precision, number); break;
        case 'E': sprintf(text, "%.*E", precision, number); break;
        case 'G': sprintf(text, "%.*G", precision, number); break;
        case 'f':
        case 'F':
        case '%': sprintf(text, "%.*f", precision, number); break;
        default: sprintf(text, "%.*g", precision, number);
        }
        use_a_point(text);
    }
    if (how.type == '%') strcat(text, "%");
}

static void spell_integer(char *text, int64_t word, char kind, format how) {
    bool is_negative = kind == 'i' && word < 0;
    uint64_t size = is_negative ? -(uint64_t)word : (uint64_t)word;
    if (how.type && strchr("eEfFgG%", how.type)) {
        spell_real(text, is_negative ? -(double)size : (double)size, 'd', how);
        return;
    }
    if (is_negative) *text++ = '-';
    switch (how.type) {
    case 'x': sprintf(text, "%" PRIx64, size); break;
    case 'X': sprintf(text, "%" PRIX64, size); break;
    case 'o': sprintf(text, "%" PRIo64, size); break;
    default: sprintf(text, "%" PRIu64, size);
    }
}

static double as_real(int64_t word) {
    double real;
    memcpy(&real, &word, sizeof real);
    return real;
}

static void append_padded(message *to, const char *text, format how) {
    char sign = *text == '-' ? *text++ : how.sign;
    int spare = how.width - (int)strlen(text) - !!sign;
    int before = how.align == '<' ? 0 : how.align == '^' ? spare / 2 : spare;
    if (how.align == '=') append(to, &sign, !!sign);
    for (int i = 0; i < before; i++) append(to, &how.fill, 1);
    if (how.align != '=') append(to, &sign, !!sign);
    append(to, text, strlen(text));
    for (int i = before; i < spare; i++) append(to, &how.fill, 1);
}

/* As `str` does, unless there is a spec: (1+2j), and 2j if the real part is +0. */
static void append_complex(message *to, const int64_t *words, char kind, format how, bool is_bare) {
    char text[NUMBER_BYTES];
    bool has_real = words[0] || !is_bare;
    append(to, "(", has_real && is_bare);
    for (int part = !has_real; part < 2; part++) {
        spell_real(text, as_real(words[part]), kind, how);
        size_t length = strlen(text);
        if (is_bare && length > 2 && !strcmp(text + length - 2, ".0")) text[length - 2] = 0;
        append_padded(to, text, (format){.sign = part && has_real ? '+' : 0});
    }
    append(to, "j)", 1 + (has_real && is_bare));
}

/* One `{kind:spec}`, without its braces. Gives the first word that it has not used. */
static const int64_t *append_field(message *to, const char *field, const char *end,
                                   const int64_t *words) {
    char text[NUMBER_BYTES], kind = *field;
    if (kind == '#') {
        append(to, text, (size_t)sprintf(text, "\\u%04lx", strtol(field + 1, NULL, 10)));
        return words;
    }
    format how = read_format(field + 2, end);
    if (kind == 'b' && field + 2 == end) {
        strcpy(text, *words ? "True" : "False");
    } else if (strchr("biu", kind)) {
        spell_integer(text, *words, kind, how);
    } else if (kind == 'D' || kind == 'F') {
        append_complex(to, words, kind == 'F' ? 'f' : 'd', how, field + 2 == end);
        return words + 2;
    } else {
        spell_real(text, as_real(*words), kind, how);
    }
    append_padded(to, text, how);
    return words + 1;
}

void ral_raise(kk_call *call, int64_t status, const char *exception, int64_t count,
               const int64_t *words) {
    if (call->status) return;
    call->raised = (kk_raised){.exception = exception};
    for (int64_t i = 0; i < count; i++) call->raised.words[i] = words[i];
    message written = {0};
    for (const char *at = strchr(exception, '\n') + 1; *at; at++) {
        if (*at == '{' && at[1] != '{') {
            const char *end = strchr(at, '}');
            words = append_field(&written, at + 1, end, words);
            at = end;
        } else {
            append(&written, at, 1);
            at += *at == '{' || *at == '}';
        }
    }
    if (!written.used) append(&written, exception, strcspn(exception, " \n"));
    kk_fail(call, (kk_status)status, "%s", written.text);
}
