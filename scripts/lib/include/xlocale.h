/*
 * The headers of a server built against an old glibc, as conda-forge's is, ask
 * for this file.  glibc 2.26 folded it into locale.h.
 */
#include <locale.h>
