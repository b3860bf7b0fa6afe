/* mpicc, mpicxx and mpifort: the system's compiler, with the flags that find Godwit's header and library.
 * The build compiles this file once for each, with LANGUAGE naming a row of `languages`. */
#include "base/error.h"
#include "base/settings.h"
#include "base/text.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { C, CXX, FORTRAN };

static const struct language {
    const char *const *setting;
    const char *options[4];    /* each is followed by a compiler */
    const char *variables[11]; /* of which the first that is set names the compiler */
    const char *gnu_wrapper, *gnu_compiler;
    const char *flags_variable;
} languages[] = {
    [C] = {&settings.c_compiler,
           {"-cc="},
           {"GODWIT_CC", "OMPI_CC", "MPICH_CC", "I_MPI_CC"},
           "mpigcc",
           "gcc",
           "OMPI_CFLAGS"},
    [CXX] = {&settings.cxx_compiler,
             {"-cxx=", "-CC="},
             {"GODWIT_CXX", "OMPI_CXX", "MPICH_CXX", "I_MPI_CXX"},
             "mpigxx",
             "g++",
             "OMPI_CXXFLAGS"},
    [FORTRAN] = {&settings.fortran_compiler,
                 {"-fc=", "-f90=", "-f77="},
                 {"GODWIT_FC", "OMPI_F77", "MPICH_F77", "I_MPI_F77", "OMPI_FC", "OMPI_F90", "MPICH_FC", "MPICH_F90",
                  "I_MPI_F90", "I_MPI_FC"},
                 "mpifc",
                 "gfortran",
                 "OMPI_FCFLAGS"},
};
static const struct language *const language = &languages[LANGUAGE];

enum mode {
    RUN,
    SHOW,
    SHOW_COMPILING,
    SHOW_COMPILER,
    SHOW_COMPILE_FLAGS,
    SHOW_LINK_FLAGS,
    SHOW_INCLUDE_FOLDERS,
    SHOW_LIBRARY_FOLDERS,
    SHOW_LIBRARIES,
    SHOW_VERSION,
    SHOW_HELP
};

/* Build systems ask in MPICH's words or Open MPI's, with one dash or two. */
static const struct {
    const char *names[5], *help;
} questions[] = {
    [SHOW] = {{"-show", "-showme", "-link-info", "-link_info"}, "Print the command, and do not run it."},
    [SHOW_COMPILING] = {{"-compile-info", "-compile_info"}, "The same, without the flags for linking."},
    [SHOW_COMPILER] = {{"-showme:command"}, "Print the compiler."},
    [SHOW_COMPILE_FLAGS] = {{"-showme:compile", "-show-compile-info"}, "Print the flags for compiling."},
    [SHOW_LINK_FLAGS] = {{"-showme:link", "-show-link-info"}, "Print the flags for linking."},
    [SHOW_INCLUDE_FOLDERS] = {{"-showme:incdirs"}, "Print the folder of the headers."},
    [SHOW_LIBRARY_FOLDERS] = {{"-showme:libdirs"}, "Print the folder of the libraries."},
    [SHOW_LIBRARIES] = {{"-showme:libs"}, "Print the names of the libraries."},
    [SHOW_VERSION] = {{"-showme:version"}, "Print Godwit's version."},
    [SHOW_HELP] = {{"-showme:help"}, "Print this text."},
};

/* What the command line asks for. */
static struct {
    enum mode mode;
    const char *compiler;
    const char *abi;     /* NULL for the standard's */
    struct words passed; /* the compiler's own arguments */
    bool only_compiles, has_input;
} request;

/* These are static because their words live until the exec. */
static struct words command;
static char *include_folder, *library_folder;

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

static enum mode mode_of(const char *word)
{
    for (enum mode mode = SHOW; mode < COUNT_OF(questions); mode++)
        if (is_one_of(word + !strncmp(word, "--", 2), questions[mode].names))
            return mode;
    return RUN;
}

static void help_print(void)
{
    puts("Usage: mpicc [OPTION...] FILE...\n"
         "Runs the C compiler with the flags that find Godwit. mpicxx does so for C++, and mpifort for Fortran.\n"
         "GODWIT_CC, GODWIT_CXX and GODWIT_FC name the compilers, or else the like variables that begin with OMPI_,\n"
         "MPICH_ or I_MPI_. The compiler gets every option but these.\n\nOptions:\n"
         "  --abi openmpi|mpich|standard\n"
         "                        Build for that ABI, to link libraries that were made for that MPI.\n"
         "  -cc=COMMAND, -cxx=COMMAND, -fc=COMMAND\n"
         "                        Run that compiler.");
    for (enum mode mode = SHOW; mode < COUNT_OF(questions); mode++) {
        for (const char *const *name = questions[mode].names; *name; name++)
            printf("%s%s", name == questions[mode].names ? "  " : ", ", *name);
        printf("\n%24s%s\n", "", questions[mode].help);
    }
}

static void abi_take(const char *abi)
{
    if (!abi || !is_one_of(abi, (const char *const[]){"openmpi", "mpich", "standard", NULL}))
        error_fatal("there is no ABI \"%s\". Give --abi one of: mpich, openmpi, standard.", abi ? abi : "");
    request.abi = strcmp(abi, "standard") ? abi : NULL;
}

static bool names_compiler(const char *word)
{
    for (const char *const *option = language->options; *option; option++)
        if (text_begins_with(word, *option))
            return true;
    return false;
}

static void request_read(char **words)
{
    static const char *const compile_flags[] = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", NULL};

    for (const char *word; (word = *words++);)
        if (mode_of(word) != RUN) {
            request.mode = request.mode ? request.mode : mode_of(word);
        } else if (!strcmp(word, "--abi")) {
            abi_take(*words++);
        } else if (text_begins_with(word, "--abi=")) {
            abi_take(strchr(word, '=') + 1);
        } else if (names_compiler(word)) {
            request.compiler = strchr(word, '=') + 1;
        } else if (strcmp(word, "-mt_mpi") != 0) { /* by which Intel's wrappers are asked for thread safety */
            words_add(&request.passed, "%s", word);
            request.only_compiles |= is_one_of(word, compile_flags) && !text_begins_with(words[-2], "-X");
            request.has_input |= word[0] != '-' || !word[1] || word[1] == 'l' || text_begins_with(word, "-Wl,");
        }
}

static bool is_called(const char *name)
{
    return text_begins_with(program_invocation_short_name, name);
}

static void compiler_add(void)
{
    const char *compiler = request.compiler, *source = language->options[0];

    for (const char *const *name = language->variables; *name && !compiler; name++) {
        const char *value = getenv(*name);

        if (value && *value && (!strstr(*name, "F77") || is_called("mpif77"))) {
            compiler = value;
            source = *name;
        }
    }
    if (settings_load())
        error_fatal("%s", error_explanation());
    words_add_each(&command, compiler                           ? compiler
                             : is_called(language->gnu_wrapper) ? language->gnu_compiler
                                                                : *language->setting);
    if (!command.count)
        error_fatal("%s is blank. Name a compiler there, or leave it out.", source);
    /* The compiler may be this wrapper again, which then must not call itself for ever. */
    if (compiler && !request.compiler)
        unsetenv(source);
}

static void variable_add(const char *name)
{
    const char *flags = getenv(name);

    words_add_each(&command, flags ? flags : "");
}

/* Under flags that change Fortran's kinds, an mpif.h with interfaces checks the calls. Those are Fortran 2018. */
static void checked_header_add(void)
{
    const char *folder = NULL;

    for (size_t i = 0; i < request.passed.count; i++) {
        const char *word = request.passed.list[i];

        if (!strcmp(word, "-std=f95") || !strcmp(word, "-std=f2003") || !strcmp(word, "-std=f2008"))
            return;
        if (!strcmp(word, "-fdefault-integer-8"))
            folder = "wide-integers";
        else if (!folder && (!strncmp(word, "-fdefault-real-", 15) || !strncmp(word, "-freal-", 7)))
            folder = "wide-reals";
    }
    if (folder)
        words_add(&command, "-I%s/godwit/%s", include_folder, folder);
}

static void compile_flags_add(void)
{
    if (LANGUAGE == FORTRAN)
        checked_header_add();
    words_add(&command, "-I%s", include_folder);
    variable_add("OMPI_CPPFLAGS");
    variable_add(language->flags_variable);
}

/* Another ABI's libraries are linked by names of Godwit's own, since the user's -L may lead to that MPI's. */
static void libraries_add(const char *flag)
{
    if (language == &languages[FORTRAN])
        words_add(&command, "%sgodwit-%s%sfortran", flag, request.abi ? request.abi : "", request.abi ? "-" : "");
    words_add(&command, "%s%s%s", flag, request.abi ? "godwit-" : "mpi_abi", request.abi ? request.abi : "");
}

static void run_path_add(void)
{
    words_add_each(&command, "-Xlinker -rpath -Xlinker");
    words_add(&command, "%s", library_folder);
}

/* The other MPI may be installed. So its place is taken by DT_RPATH, which unlike DT_RUNPATH holds for the needs of the
 * program's libraries too, and comes before LD_LIBRARY_PATH and the user's own paths. */
static void early_link_flags_add(void)
{
    if (request.abi)
        run_path_add();
}

static void link_flags_add(void)
{
    words_add(&command, "-L%s", library_folder);
    if (request.abi)
        words_add_each(&command, "-Xlinker --disable-new-dtags");
    else
        run_path_add();
    variable_add("OMPI_LDFLAGS");
    libraries_add("-l");
}

static void sanitizers_add(void)
{
    if (*SANITIZERS)
        words_add(&command, "-fsanitize=" SANITIZERS);
}

/* The user's -I and -L come first. */
static void whole_command_add(void)
{
    /* A library would count as input, and turn a question such as -v into a link that fails. */
    bool links = !request.only_compiles && (request.mode == SHOW || (request.mode == RUN && request.has_input));

    compiler_add();
    sanitizers_add();
    if (links)
        early_link_flags_add();
    for (size_t i = 0; i < request.passed.count; i++)
        words_add(&command, "%s", request.passed.list[i]);
    compile_flags_add();
    if (links)
        link_flags_add();
}

static void command_make(void)
{
    library_folder = text_format(request.abi ? "%s/lib/godwit/%s" : "%s/lib", prefix_find(), request.abi);
    include_folder = text_format("%s/include", request.abi ? library_folder : prefix_find());
    switch (request.mode) {
    case SHOW_COMPILER:
        compiler_add();
        break;
    case SHOW_COMPILE_FLAGS:
        compile_flags_add();
        sanitizers_add();
        break;
    case SHOW_LINK_FLAGS:
        sanitizers_add();
        early_link_flags_add();
        link_flags_add();
        break;
    case SHOW_INCLUDE_FOLDERS:
        words_add(&command, "%s", include_folder);
        break;
    case SHOW_LIBRARY_FOLDERS:
        words_add(&command, "%s", library_folder);
        break;
    case SHOW_LIBRARIES:
        libraries_add("");
        break;
    case SHOW_VERSION:
        words_add_each(&command, "Godwit " GODWIT_VERSION);
        break;
    default:
        whole_command_add();
    }
}

int main(int count, char **arguments)
{
    request_read(arguments + !!count);
    if (request.mode == SHOW_HELP) {
        help_print();
        return 0;
    }
    command_make();
    for (size_t i = 0; request.mode != RUN && i < command.count; i++) {
        word_show(command.list[i]);
        putchar(i + 1 < command.count ? ' ' : '\n');
    }
    if (request.mode != RUN)
        return 0;
    execvp(command.list[0], command.list);
    error_report("cannot run the compiler \"%s\": %s. Install it, or name another in %s.", command.list[0],
                 strerror(errno), language->variables[0]);
    return 127;
}
