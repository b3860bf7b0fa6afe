/* mpicc, mpicxx and mpifort: the system's compiler, with the flags that find Godwit's header and library.
 * The build compiles this file once for each, with COMPILER_SETTING naming the field that holds the compiler. */
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The command so far. It is static because its words live until the exec. */
static char **words;
static size_t word_count;

static void word_add(char *word)
{
    words = memory_resize(words, word_count + 2, sizeof *words);
    words[word_count++] = word;
    words[word_count] = NULL;
}

static bool is_one_of(const char *word, const char *const list[])
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list;
}

/* Quotes for a shell. CMake's FindMPI understands only double quotes, and only behind the -I or -L. */
static void word_show(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+,-./:=@_%";

    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stdout);
        return;
    }
    int flag = !strncmp(word, "-I", 2) || !strncmp(word, "-L", 2) ? 2 : 0;
    printf("%.*s\"", flag, word);
    for (word += flag; *word; word++)
        printf("%s%c", strchr("\"$\\`", *word) ? "\\" : "", *word);
    putchar('"');
}

int main(int count, char **arguments)
{
    static const char *const show_flags[] = {"-show", "--show", "-showme", "--showme", NULL};
    static const char *const compile_flags[] = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", NULL};
    const char *prefix = prefix_find();
    bool shows = false, links = true, has_input = false;

    if (settings_load())
        error_fatal("%s", error_explanation());
    char *compiler = memory_string(settings.COMPILER_SETTING);
    for (char *word; (word = strsep(&compiler, " \t"));)
        if (*word)
            word_add(word);
    if (!word_count)
        error_fatal("GODWIT_CC, GODWIT_CXX or GODWIT_FC is blank. Name a compiler, or unset it.");
    word_add(text_format("-I%s/include", prefix));
    if (*SANITIZERS)
        word_add("-fsanitize=" SANITIZERS);
    for (int i = 1; i < count; i++) {
        char *word = arguments[i];

        if (is_one_of(word, show_flags))
            shows = true;
        else
            word_add(word);
        links &= !is_one_of(word, compile_flags) || !strncmp(arguments[i - 1], "-X", 2);
        has_input |= word[0] != '-' || !word[1] || word[1] == 'l' || !strncmp(word, "-Wl,", 4);
    }
    /* A library would count as input, and turn a question such as -v into a link that fails. */
    if (links && (has_input || shows)) {
        word_add(text_format("-L%s/lib", prefix));
        word_add("-Xlinker");
        word_add("-rpath");
        word_add("-Xlinker");
        word_add(text_format("%s/lib", prefix));
        if (*BINDINGS)
            word_add("-l" BINDINGS);
        word_add("-lmpi_abi");
    }
    for (size_t i = 0; shows && i < word_count; i++) {
        word_show(words[i]);
        putchar(i + 1 < word_count ? ' ' : '\n');
    }
    if (shows)
        return 0;
    /* The compiler may be this wrapper again, which then must not call itself for ever. */
    unsetenv("GODWIT_CC");
    unsetenv("GODWIT_CXX");
    unsetenv("GODWIT_FC");
    execvp(words[0], words);
    error_report(
        "cannot run the compiler \"%s\": %s. Install it, or name another in GODWIT_CC, GODWIT_CXX or GODWIT_FC.",
        words[0], strerror(errno));
    return 127;
}
