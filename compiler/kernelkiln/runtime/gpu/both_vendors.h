/* Generated code calls `ral_<name>_cuda` or `ral_<name>_hip`, but one function serves both. */
#pragma once

/* Defines the two as calls of `name`, which finds the vendor's driver in the call. */
#define KK_FOR_BOTH_VENDORS(result, name, parameters, arguments)                                   \
    result ral_##name##_cuda parameters { return name arguments; }                                 \
    result ral_##name##_hip parameters { return name arguments; }
