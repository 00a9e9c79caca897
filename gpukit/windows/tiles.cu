// Totals of windows, for the Total of moments.cuh or extremes.cuh, which comes after runs.cuh and before this file.
//
// A cell is `step` values. Where windows end inside a cell it has two panes, otherwise it is one, so that a window is
// a fixed number of whole panes. A block reduces the panes of a tile of windows into shared memory, scans them, and
// makes each window from a few scanned totals. If the windows are too long for that, the tile leaves out a gap that
// all of them contain, and adds the gap's total to each.
//
// Macros: ITEMS, the panes for each thread, odd so that threads meet in no bank; UNIT_STEP; LOADS, the values that a
// thread has in flight; BLOCKS, for a multiprocessor; INVERTIBLE, if totals can be subtracted.
constexpr int FAN_OUT = 512;  // of the pyramid: its levels hold the totals of ever larger aligned groups

struct Tiling {
    i32 windows;      // in a tile
    i32 whole_cells;  // in a window, less the gap
    i32 head;         // values of a window in the cell where it ends
    i32 gap;          // values left out after the first `windows` cells
    i32 round_cells;  // cells that are staged at a time
    i32 padding;      // after each staged cell, against bank conflicts
    i32 lane_bits;    // log2 of the threads that share a cell
    u32 step_inverse;  // 2 ** 32 / step, rounded up
};

template <class Move> DEVICE Total shuffled(const Total& total, Move move) {
    constexpr int WORDS = sizeof(Total) / 4;
    union {
        Total total;
        u32 word[WORDS];
    } moved = {total};
#pragma unroll UNROLL
    for (int i = 0; i < WORDS; i++) moved.word[i] = move(moved.word[i]);
    return moved.total;
}

// Gives each of `lanes` neighbours the total of them all.
DEVICE Total lanes_total(Total total, int lanes) {
    for (int distance = 1; distance < lanes; distance *= 2)
        total = total + shuffled(total, [=](u32 word) { return __shfl_xor_sync(WHOLE_WARP, word, distance); });
    return total;
}

// One thread's share of the total of `count` values that TEAM threads read together.
template <int TEAM> DEVICE Total share_of_values(const Value* values, i32 count, const Task& task, u32& seen) {
    Total total = nothing();
    for (i32 at = threadIdx.x % TEAM; at < count; at += LOADS * TEAM) {
        Value loaded[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) loaded[i] = i * TEAM < count - at ? values[i64(at) + i * TEAM] : NEUTRAL;
#pragma unroll UNROLL
        for (int i = 0; i < LOADS; i++) watch(loaded[i], seen), total = total + total_of(loaded[i], task);
    }
    return total;
}

template <int TEAM> DEVICE Total share_of_totals(const Total* totals, i32 count) {
    Total total = nothing();
    for (i32 at = threadIdx.x % TEAM; at < count; at += TEAM) total = total + totals[at];
    return total;
}

// The same for any range, whose middle comes from the pyramid if there is one.
template <int TEAM>
DEVICE Total share_of_range(const Source& source, const Total* pyramid, const Value* values, i32 count, const Task& task,
                            u32& seen) {
    i64 begin = values - source.values, end = begin + count;
    Total total = nothing();
    const Total* level = nullptr;
    for (i64 length = source.length;; length /= FAN_OUT) {
        i64 first_group = (begin + FAN_OUT - 1) / FAN_OUT, end_group = end / FAN_OUT;
        bool last = !pyramid || first_group >= end_group;
#pragma unroll 1
        for (int edge = 0; edge < 2 - last; edge++) {
            i64 from = edge ? end_group * FAN_OUT : begin;
            count = (edge || last ? end : first_group * FAN_OUT) - from;
            total = total + (level ? share_of_totals<TEAM>(level + from, count)
                                   : share_of_values<TEAM>(source.values + from, count, task, seen));
        }
        if (last) return total;
        level = level ? level + length : pyramid;
        begin = first_group, end = end_group;
    }
}

// A warp for each group of the level `below`, or of the values if that is null.
extern "C" __global__ void build_level(const Value* values, const Total* below, Total* level, i64 groups, Task task) {
    i64 group = i64(blockIdx.x) * WARPS + threadIdx.x / 32;
    if (group >= groups) return;
    u32 seen = 0;
    Total total = lanes_total(below ? share_of_totals<32>(below + group * FAN_OUT, FAN_OUT)
                                    : share_of_values<32>(values + group * FAN_OUT, FAN_OUT, task, seen), 32);
    if (threadIdx.x % 32 == 0) level[group] = total;
    report(seen, task);
}

// A warp for each window, where the step is too long for tiles.
extern "C" __global__ void __launch_bounds__(THREADS) sparse_windows(Source source, const Total* pyramid, Task task) {
    i64 window = i64(blockIdx.x) * WARPS + threadIdx.x / 32;
    if (window >= source.window_count) return;
    Tile tile = find_tile(source, window, 1);
    i32 length = min(source.size, tile.length);
    u32 seen = 0;
    Total total = lanes_total(share_of_range<32>(source, pyramid, tile.values, length, task, seen), 32);
    if (threadIdx.x % 32 == 0) write(total, window, length, task);
    report(seen, task);
}

struct PanedTile : Tile {
    i32 cells, cell_panes, span;  // the last two count the panes in a cell, and in a window
};

#if UNIT_STEP
typedef Value Item;  // a pane is one value, which takes less shared memory than its total
DEVICE Total item_total(Item item, const Task& task) { return total_of(item, task); }

DEVICE void load_panes(Item* panes, const PanedTile& tile, const Tiling& tiling, i32, const Task&, u32& seen) {
    const Value *left = tile.values + threadIdx.x, *right = left + tiling.gap;
    i32 left_count = tiling.windows - threadIdx.x, count = tile.cells - threadIdx.x;
    Value loaded[ITEMS];
    if (tile.cells + tiling.gap > tile.length)  // the contig ends in the left part, in the gap or in the right part
        count = max(min(tile.length, tiling.windows), tile.length - tiling.gap) - threadIdx.x;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        loaded[i] = i * THREADS < count ? (i * THREADS < left_count ? left : right)[i * THREADS] : NEUTRAL;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) watch(loaded[i], seen), panes[i * THREADS + threadIdx.x] = loaded[i];
}
#else
typedef Total Item;
DEVICE Total item_total(const Item& item, const Task&) { return item; }

DEVICE Total pane_total(const Value* cell, i32 begin, i32 end, i32 lanes, const Task& task) {
    Total total = nothing();
    constexpr int AT_A_TIME = UNROLL > 1 ? 4 : 1;
    const Value *at = cell + begin + (threadIdx.x & (lanes - 1)), *stop = cell + end;
    for (; at + (AT_A_TIME - 1) * lanes < stop; at += AT_A_TIME * lanes)
#pragma unroll
        for (int i = 0; i < AT_A_TIME; i++) total = total + total_of(at[i * lanes], task);
#pragma unroll
    for (int i = 0; i < AT_A_TIME - 1; i++)
        if (at + i * lanes < stop) total = total + total_of(at[i * lanes], task);
    return lanes_total(total, lanes);
}

// Values go through a stage behind the panes: all threads read them side by side, then a few add up each cell.
DEVICE void load_panes(Item* panes, const PanedTile& tile, const Tiling& tiling, i32 step, const Task& task, u32& seen) {
    Value* stage = (Value*)(panes + THREADS * ITEMS);
    i32 lanes = 1 << tiling.lane_bits;
    Value loaded[LOADS];
    auto load_round = [&](i32 first) {
        bool left = tiling.gap && first < tiling.windows;
        i32 cells = min(tiling.round_cells, (left ? tiling.windows : tile.cells) - first);
        i32 begin = first * step + (left ? 0 : tiling.gap);
        i32 count = min(cells * step, tile.length - begin) - threadIdx.x;
        const Value* values = tile.values + begin + threadIdx.x;
#pragma unroll
        for (int i = 0; i < LOADS; i++) loaded[i] = i * THREADS < count ? values[i * THREADS] : NEUTRAL;
        return cells;
    };
    for (i32 first = 0, cells = load_round(0); cells;) {
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            u32 at = i * THREADS + threadIdx.x;
            watch(loaded[i], seen), stage[at + __umulhi(at, tiling.step_inverse) * tiling.padding] = loaded[i];
        }
        __syncthreads();
        i32 next_cells = load_round(first + cells);  // in flight while this round is added up
        for (i32 slot = threadIdx.x; (slot & ~31) >> tiling.lane_bits < cells; slot += THREADS) {
            i32 cell = slot >> tiling.lane_bits;
            const Value* values = stage + cell * (step + tiling.padding);
#pragma unroll 1
            for (int pane = 0; pane < tile.cell_panes; pane++) {
                i32 end = cell >= cells ? 0 : pane + 1 < tile.cell_panes ? tiling.head : step;
                Total total = pane_total(values, pane * tiling.head, end, lanes, task);
                if (end && !(slot & (lanes - 1))) panes[(first + cell) * tile.cell_panes + pane] = total;
            }
        }
        first += cells, cells = next_cells;
        if (cells) __syncthreads();
    }
}
#endif

#if INVERTIBLE
// Leaves the total of the panes before each one.
DEVICE void scan_panes(Total* panes, const PanedTile&, const Task& task) {
    __shared__ Total warp_totals[WARPS];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    Item items[ITEMS];
    Total own = nothing();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own = own + item_total(items[i] = ((Item*)panes)[threadIdx.x * ITEMS + i], task);
    Total through = own;
#pragma unroll UNROLL
    for (int level = 0; level < 5; level++) {
        Total earlier = shuffled(through, [=](u32 word) { return __shfl_up_sync(WHOLE_WARP, word, 1 << level); });
        if (lane >= 1 << level) through = through + earlier;
    }
    if (lane == 31) warp_totals[warp] = through;
    __syncthreads();
    Total before = through - own + lanes_total(lane % WARPS < warp ? warp_totals[lane % WARPS] : nothing(), WARPS);
#pragma unroll
    for (int i = 0; i < ITEMS; i++) panes[threadIdx.x * ITEMS + i] = before, before = before + item_total(items[i], task);
}

DEVICE Total window_total(const Total* panes, i32 first, i32 span) { return panes[first + span] - panes[first]; }
#else
// Leaves the total of the window that starts at each pane: the rest of one thread's panes, all those of some more
// threads, and the first few of another. Windows too short to have those parts are left to `window_total`.
DEVICE void scan_panes(Total* panes, const PanedTile& tile, const Task& task) {
    __shared__ Total doubled[2][THREADS];
    Total own[ITEMS], *mine = panes + threadIdx.x * ITEMS;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) own[i] = item_total(((Item*)panes)[threadIdx.x * ITEMS + i], task);
    if (sizeof(Item) != sizeof(Total)) __syncthreads();
    Total running = nothing();
#pragma unroll
    for (int i = 0; i < ITEMS; i++) running = running + own[i], mine[i] = tile.span > ITEMS ? running : own[i];
    if (tile.span <= ITEMS) return;

    // Windows that start at this thread's panes cover `whole` threads, and from the pane `turn` on, one more.
    i32 whole = (tile.span - 1) / ITEMS - 1, turn = ITEMS - (tile.span - 1) % ITEMS, width = 1, side = 0;
    doubled[side][threadIdx.x] = running;
    __syncthreads();
    for (; 2 * width <= whole; width *= 2) {
        running = running + doubled[side][min(threadIdx.x + width, THREADS - 1)];
        doubled[side ^= 1][threadIdx.x] = running;
        __syncthreads();
    }
    i32 starts = tile.windows * tile.cell_panes - i32(threadIdx.x * ITEMS);
    if (starts > 0) {
        auto covering = [&](i32 threads) {
            const Total* next = doubled[side] + threadIdx.x + 1;
            return threads ? next[0] + next[min(threads - width, THREADS - 2 - i32(threadIdx.x))] : nothing();
        };
        Total shorter = covering(whole), longer = covering(whole + 1), rest = nothing();
#pragma unroll
        for (int i = ITEMS - 1; i >= 0; i--) {
            rest = rest + own[i];
            if (i < starts) own[i] = rest + (i < turn ? shorter : longer) + mine[i + tile.span - 1];
        }
    }
    __syncthreads();
    if (starts > 0)
#pragma unroll
        for (int i = 0; i < ITEMS; i++) mine[i] = own[i];
}

DEVICE Total window_total(const Total* panes, i32 first, i32 span) {
    Total total = panes[first];
    if (span <= ITEMS)
        for (int i = 1; i < span; i++) total = total + panes[first + i];
    return total;
}
#endif

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS)
    tiled_windows(Source source, const Total* pyramid, Tiling tiling, Task task) {
    extern __shared__ __align__(16) u8 shared[];
    __shared__ Total gap_totals[WARPS];
    Total* panes = (Total*)shared;

    i32 step = UNIT_STEP ? 1 : source.step;
    PanedTile tile = {find_tile(source, blockIdx.x, tiling.windows)};
    tile.cell_panes = !UNIT_STEP && tiling.head ? 2 : 1;
    tile.cells = tile.windows + tiling.whole_cells + tile.cell_panes - 2;
    tile.span = (tiling.whole_cells + 1) * tile.cell_panes - 1;

    u32 seen = 0;
    load_panes((Item*)panes, tile, tiling, step, task, seen);
    if (tiling.gap) {
        i32 begin = min(tiling.windows * step, tile.length), count = min(tiling.gap, tile.length - begin);
        Total total = lanes_total(share_of_range<THREADS>(source, pyramid, tile.values + begin, count, task, seen), 32);
        if (threadIdx.x % 32 == 0) gap_totals[threadIdx.x / 32] = total;
    }
    report(seen, task);
    __syncthreads();
    scan_panes(panes, tile, task);
    Total gap = tiling.gap ? lanes_total(gap_totals[threadIdx.x % WARPS], WARPS) : nothing();
    __syncthreads();
    for (i32 window = threadIdx.x; window < tile.windows; window += THREADS) {
        Total total = window_total(panes, window * tile.cell_panes, tile.span) + gap;
        write(total, tile.first_window + window, min(source.size, tile.length - window * step), task);
    }
}
