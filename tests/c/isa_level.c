/* Prints the ISA level for a chip that has everything, under each XCR0 that is given. No emulator
   here offers AVX-512, so this calls the runtime's own function. */
#include "cpu/machine.c"
#include "cpu/tuning.c"

const kk_library kk_this_library = {.name = "none"};

int main(int count, char **arguments) {
    for (int i = 1; i < count; i++) {
        features found = {~0u, ~0u, ~0u, (unsigned)strtoul(arguments[i], NULL, 0)};
        puts(level_names[level_of(found)]);
    }
    return 0;
}
