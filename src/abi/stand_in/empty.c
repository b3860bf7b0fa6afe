/* A stand-in is no more than a soname and a dependency. ISO C forbids a file without a declaration. */
typedef int nothing;
