// Totals for min and max.
//
// Macros: VALUE; LARGEST, 1 for max; LOSER, a value that beats no other.
typedef VALUE Value;
#define NEUTRAL Value(LOSER)
constexpr int UNROLL = 32;

struct Total {
    decltype(+Value()) best;  // at least a word, as shuffles and shared memory like it
};

struct Task {
    Value* output;
};

DEVICE Total nothing() { return {NEUTRAL}; }
DEVICE Total operator+(Total a, Total b) { return {LARGEST ? max(a.best, b.best) : min(a.best, b.best)}; }
DEVICE Total total_of(Value value, const Task&) { return {value + Value(0)}; }  // the sum turns -0.0 into 0.0
DEVICE void watch(Value, u32&) {}
DEVICE void report(u32, const Task&) {}
DEVICE void write(Total total, i64 window, i32, const Task& task) { task.output[window] = total.best; }
