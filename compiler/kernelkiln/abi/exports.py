"""What every library exports besides its kernels."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Export:
    """The runtime's function `kk_api_<name>`, which every library exports as `<library>_<name>`."""

    name: str
    result: str
    parameters: tuple[str, ...]
    doc: str
    """For the library's header. One without it is for the loader alone, and is left out."""


EXPORTS = (
    Export("last_status", "kk_status", (),
           "The outcome of this thread's latest call. 0 is success."),
    Export("last_error", "const char *", (),
           "What went wrong in that call. It is valid until the thread's next call."),
    Export("free", "void", ("kk_context *ctx", "void *pointer"),
           "Frees the `allocated` pointer of a result. With a null context this is `free`."),
    Export("context_create", "kk_context *", (),
           "A context with the default settings, or null if there is no memory."),
    Export("context_destroy", "void", ("kk_context *ctx",), "Frees a context. Null is ignored."),
    Export("context_set_threads", "kk_status", ("kk_context *ctx", "int64_t threads"),
           "Caps the threads of the calls made with this context. 0 lifts the cap."),
    Export("kernelkiln_library", "const kk_library *", (), ""),
)  # fmt: skip
