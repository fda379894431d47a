// The loops that NumPy cannot run quickly. `kernel_build.py` compiles this file.
#include "kernel.h"

#include "words.h"
#include "selection.h"
#include "positions.h"
#include "postings.h"
#include "bm25.h"
#include "vectors.h"
#include "features.h"
#include "scale.h"
#include "snippets.h"
#include "chunks.h"
#include "inversion.h"
