/* Libraries written in Rust, such as Polars, import this one function of a DLL that Wine 8 lacks.
 */
#ifdef _WIN32
#include <windows.h>
/* It needs the types above. */
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T size) {
  return RtlGenRandom(bytes, (ULONG)size);
}
#endif
