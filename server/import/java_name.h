/* Methods of the JVM and of Android, named as in Java's source. */
#pragma once

#include "import/lines.h"

/* "a/B", "f" and "(I[La/C;)V" give "a.B.f(int, a.C[])". */
void java_name_append(GString *out, struct slice class, struct slice method, struct slice signature);
