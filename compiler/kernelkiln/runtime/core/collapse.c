/* Rank specialisation at run time: sorts a dispatch's axes by stride, and merges neighbours. */
#include "core/call.h"
#include "core/integers.h"
#include "core/memory.h"
#include "core/nest.h"

#define SPARE_AXES 2

typedef struct {
    kk_nest *nest;
    const int64_t *words;
    int64_t words_per_operand;
    int64_t *free_strides;
} builder;

static const kk_nest_operand *operand_of(const builder *b, int64_t i) {
    return (const kk_nest_operand *)(b->words + i * b->words_per_operand);
}

/* `...` axes line up from their end. One that is missing or of size 1 is broadcast. */
static int64_t lead_stride(const kk_nest_operand *operand, int64_t back) {
    const kk_buffer *lead = operand->lead;
    if (!lead || back > lead->lead || lead->sizes[lead->lead - back] == 1) return 0;
    return lead->strides[lead->lead - back] * operand->lead_scale;
}

/* Adds an axis, outside those of no greater weight. `number` is negative within `...`. */
static void add_axis(kk_call *call, builder *b, kk_axes *group, int64_t size, int64_t number) {
    if (size == 1) return;
    group->count = ral_compute_range(call, group->count, size);
    kk_axis axis = {size, b->free_strides, 0};
    b->free_strides += b->nest->operand_count;
    for (int64_t i = 0; i < b->nest->operand_count; i++) {
        const kk_nest_operand *operand = operand_of(b, i);
        int64_t stride =
            number < 0 ? lead_stride(operand, -number) : ((const int64_t *)(operand + 1))[number];
        axis.strides[i] = stride;
        axis.weight += (uint64_t)operand->weight * (uint64_t)kk_abs(stride);
    }
    int64_t at = group->rank++;
    for (; at && group->axes[at - 1].weight > axis.weight; at--)
        group->axes[at] = group->axes[at - 1];
    group->axes[at] = axis;
}

static bool continues(const kk_axis *inner, const kk_axis *outer, int64_t operand_count) {
    for (int64_t i = 0; i < operand_count; i++)
        if ((uint64_t)outer->strides[i] != (uint64_t)inner->strides[i] * (uint64_t)inner->size)
            return false;
    return true;
}

static void merge_axes(kk_axes *group, int64_t operand_count, int64_t *zeros) {
    int64_t kept = 0;
    for (int64_t i = 0; group->count && i < group->rank; i++) {
        if (kept && continues(&group->axes[kept - 1], &group->axes[i], operand_count))
            group->axes[kept - 1].size *= group->axes[i].size;
        else
            group->axes[kept++] = group->axes[i];
    }
    if (!kept) group->axes[kept++] = (kk_axis){group->count, zeros, 0};
    group->rank = kept;
    group->axes[kept] = (kk_axis){1, zeros, 0};
}

const kk_nest *ral_collapse(kk_call *call, const kk_buffer *lead, int64_t rank,
                            const int64_t *sizes, const int64_t *groups, int64_t count,
                            const int64_t *operands) {
    kk_nest *nest = &call->nest;
    if (call->status) return nest;
    int64_t leading = lead ? lead->rank : 0, room = leading + rank + SPARE_AXES;
    size_t bytes =
        (size_t)(count * (room + 1)) * sizeof(int64_t) + 2 * (size_t)room * sizeof(kk_axis);
    if (bytes > nest->capacity) {
        if (!(nest->data = kk_call_arena(call, bytes))) return nest;
        nest->capacity = bytes;
    }
    nest->operand_count = count, nest->site = groups[rank + 1];
    nest->whole_read = groups[rank + 2], nest->whole_written = groups[rank + 3];
    kk_axis *axes = (kk_axis *)(nest->data + count);
    nest->groups[KK_GROUP_PARALLEL] = (kk_axes){0, 1, axes};
    nest->groups[KK_GROUP_REDUCED] = (kk_axes){0, 1, axes + room};
    int64_t *zeros = (int64_t *)(axes + 2 * room);
    builder b = {nest, operands, (int64_t)(sizeof(kk_nest_operand) / sizeof(int64_t)) + rank,
                 zeros + count};
    for (int64_t i = 0; i < count; i++) {
        nest->data[i] = operand_of(&b, i)->data;
        zeros[i] = 0;
    }
    for (int64_t number = rank - 1; number >= -leading; number--) {
        int64_t size = number < 0 ? lead->sizes[leading + number] : sizes[number];
        add_axis(call, &b, &nest->groups[groups[kk_max(number + 1, 0)]], size, number);
    }
    merge_axes(&nest->groups[KK_GROUP_PARALLEL], count, zeros);
    merge_axes(&nest->groups[KK_GROUP_REDUCED], count, zeros);
    return nest;
}

/* After a failure the nest may be unfinished, and is taken to be empty. */

int64_t ral_nest_rank(kk_call *call, const kk_nest *nest, int64_t group) {
    return call->status ? 0 : nest->groups[group].rank;
}

int64_t ral_nest_size(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis) {
    if (call->status) return 0;
    return axis < nest->groups[group].rank ? nest->groups[group].axes[axis].size : 1;
}

int64_t ral_nest_count(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis) {
    int64_t count = !call->status;
    for (; axis < ral_nest_rank(call, nest, group); axis++)
        count *= nest->groups[group].axes[axis].size;
    return count;
}

int64_t ral_nest_stride(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis,
                        int64_t operand) {
    if (axis >= ral_nest_rank(call, nest, group)) return 0;
    return nest->groups[group].axes[axis].strides[operand];
}

int64_t ral_nest_offset(kk_call *call, const kk_nest *nest, int64_t group, int64_t axis,
                        int64_t operand, int64_t position) {
    int64_t offset = 0;
    for (; position && axis < ral_nest_rank(call, nest, group); axis++) {
        const kk_axis *along = &nest->groups[group].axes[axis];
        offset += position % along->size * along->strides[operand];
        position /= along->size;
    }
    return offset;
}

char *ral_nest_data(kk_call *call, const kk_nest *nest, int64_t operand) {
    return call->status ? NULL : nest->data[operand];
}
