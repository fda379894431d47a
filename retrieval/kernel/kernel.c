// The loops of a search that NumPy cannot run quickly. `kernel_build.py` compiles this file.
#include "kernel.h"

#include "words.h"
#include "bm25.h"
#include "selection.h"
#include "occurrences.h"
#include "features.h"
#include "snippets.h"
