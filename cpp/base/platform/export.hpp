// The attribute of a function that a shared library exports: [[CONDEX_EXPORT]].
#pragma once

#ifdef _WIN32
#define CONDEX_EXPORT gnu::dllexport
#else
#define CONDEX_EXPORT gnu::visibility("default")
#endif
