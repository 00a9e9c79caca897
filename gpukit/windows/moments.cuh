// Totals for sum, mean, variance and standard deviation, in the exact arithmetic of _fixed_point.py.
//
// Macros: FLOATING, if Value is the signed integer that holds a float's bits; LIMBS and SQUARE_LIMBS (0 for none), the
// 64-bit words in the two sums; WATCHED, if the squares may not fit: the kernels then report a value that is too large.
constexpr Value NEUTRAL = 0;
constexpr int UNROLL = LIMBS <= 2 ? 32 : 1;  // wide numbers live in local memory, in short code

// An integer of N words, lowest first. Arithmetic wraps.
template <int N> struct Wide {
    u64 word[N];
};

template <int N> DEVICE Wide<N> sum_with_carry(Wide<N> a, const Wide<N>& b, u64 flip) {
    u64 carry = flip & 1;
#pragma unroll UNROLL
    for (int i = 0; i < N; i++) {
        u64 partial = a.word[i] + (b.word[i] ^ flip), whole = partial + carry;
        carry = (partial < a.word[i]) | (whole < partial);
        a.word[i] = whole;
    }
    return a;
}
template <int N> DEVICE Wide<N> operator+(const Wide<N>& a, const Wide<N>& b) { return sum_with_carry(a, b, 0); }
template <int N> DEVICE Wide<N> operator-(const Wide<N>& a, const Wide<N>& b) { return sum_with_carry(a, b, ~0ull); }
template <int N> DEVICE bool negative(const Wide<N>& a) { return i64(a.word[N - 1]) < 0; }
template <int N> DEVICE Wide<N> magnitude(const Wide<N>& a) { return negative(a) ? Wide<N>{} - a : a; }

// The lowest N words of the product of two unsigned numbers.
template <int N, int A, int B> DEVICE Wide<N> product(const Wide<A>& a, const Wide<B>& b) {
    Wide<N> result{};
#pragma unroll UNROLL
    for (int j = 0; j < B; j++) {
        u64 carry = 0;
#pragma unroll UNROLL
        for (int i = 0; i < A && i + j < N; i++) {
            u64 low = a.word[i] * b.word[j], partial = result.word[i + j] + low;
            result.word[i + j] = partial + carry;
            carry = __umul64hi(a.word[i], b.word[j]) + (partial < low) + (result.word[i + j] < partial);
        }
        if (A + j < N) result.word[A + j] = carry;
    }
    return result;
}

// A number to 53 bits, as head * 2 ** exponent with an even exponent.
struct Rounded {
    double head;
    int exponent;
};

template <int N> DEVICE Rounded rounded(const Wide<N>& unsigned_number) {
    u64 high = unsigned_number.word[N - 1], low = 0, rest = 0;
    int top = N - 1;
#pragma unroll UNROLL
    for (int i = N - 2; i >= 0; i--) {
        if (!high) high = unsigned_number.word[i], top = i;
        else if (top == i + 1) low = unsigned_number.word[i];
        else rest |= unsigned_number.word[i];
    }
    if (!top) return {double(high), 0};
    int zeros = __clzll(high) & ~1;
    return {double(high << zeros | low >> 1 >> (63 - zeros) | u64((low << zeros | rest) != 0)), 64 * top - zeros};
}

DEVICE double power_of_two(int exponent) { return __longlong_as_double(i64(exponent + 1023) << 52); }

// ldexp for a number within 2 ** ±128, in two steps of which only the second can round.
DEVICE double scaled(double number, int exponent) {
    if (!FLOATING && !exponent) return number;
    exponent = min(max(exponent, -1400), 1400);
    return number * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
}

// The correctly rounded quotient, given the correctly rounded reciprocal of a whole divisor below 2 ** 50: the
// corrected estimate is off by less than the quotient's distance from any point where rounding changes.
DEVICE double quotient(double dividend, double divisor, double reciprocal) {
    double estimate = dividend * reciprocal;
    return fma(fma(-estimate, divisor, dividend), reciprocal, estimate);
}

// The size of a finite float as an odd number and an exponent of two; 0 for zero.
DEVICE u64 decoded(Value bits, int& exponent) {
    constexpr int FRACTION = sizeof(Value) == 8 ? 52 : sizeof(Value) == 4 ? 23 : 10;
    constexpr int BIAS = (1 << (sizeof(Value) == 8 ? 10 : sizeof(Value) == 4 ? 7 : 4)) - 1;
    constexpr u64 HIDDEN = 1ull << FRACTION;
    int biased = bits >> FRACTION & (2 * BIAS + 1);
    u64 mantissa = (bits & (HIDDEN - 1)) | (biased ? HIDDEN : 0);
    int zeros = __ffsll(mantissa | HIDDEN) - 1;
    exponent = max(biased, 1) - BIAS - FRACTION + zeros;
    return mantissa >> zeros;
}

struct __align__(SQUARE_LIMBS == 1 ? 16 : 8) Total {
    Wide<LIMBS> sum;
#if SQUARE_LIMBS
    Wide<SQUARE_LIMBS> squares;
#endif
};

DEVICE Total nothing() { return {}; }

#if SQUARE_LIMBS
DEVICE Total operator+(const Total& a, const Total& b) { return {a.sum + b.sum, a.squares + b.squares}; }
DEVICE Total operator-(const Total& a, const Total& b) { return {a.sum - b.sum, a.squares - b.squares}; }
#else
DEVICE Total operator+(const Total& a, const Total& b) { return {a.sum + b.sum}; }
DEVICE Total operator-(const Total& a, const Total& b) { return {a.sum - b.sum}; }
#endif

// What the host asks for; an output that is not wanted is null.
struct Task {
    i64* whole_sums;
    double *sums, *means, *variances, *deviations;
    const i64* counts;  // divisors in place of the windows' lengths, or null
    u32* trouble;       // set if a watched value is too large, or a whole sum does not fit
    double reciprocal, squared_reciprocal;  // of `usual_count`
    i32 usual_count, unit;
    u32 too_large;  // the bits that no watched value may have
};

DEVICE Total total_of(Value value, const Task& task) {
    Total total;
#if FLOATING
    int exponent;
    u64 odd = decoded(value, exponent);
    int shift = max(exponent - task.unit, 0), word = shift >> 6, bit = shift & 63;
    Wide<LIMBS> size;
#pragma unroll UNROLL
    for (int i = 0; i < LIMBS; i++) size.word[i] = i == word ? odd << bit : i == word + 1 ? odd >> 1 >> (63 - bit) : 0;
    total.sum = value < 0 ? Wide<LIMBS>{} - size : size;
#else
#pragma unroll UNROLL
    for (int i = 0; i < LIMBS; i++) total.sum.word[i] = i ? u64(SIGNED ? i64(value) >> 63 : 0) : u64(value);
    Wide<LIMBS> size = magnitude(total.sum);
#endif
#if SQUARE_LIMBS
    if (!FLOATING && sizeof(Value) <= 4) total.squares = {u64(value) * u64(value)};
    else total.squares = product<SQUARE_LIMBS>(size, size);
#endif
    return total;
}

DEVICE void watch(Value value, u32& seen) {
#if WATCHED
    seen |= SIGNED ? value ^ value >> 31 : value;
#endif
}

DEVICE void report(u32 seen, const Task& task) {
    if (WATCHED && seen & task.too_large) *task.trouble = 1;
}

#if SQUARE_LIMBS
// n * Q - S * S, of which the first product is never the smaller.
DEVICE Rounded spread_of(const Total& total, u32 count) {
    u64 squares = total.squares.word[0], sum = total.sum.word[0];
    if (SQUARE_LIMBS == 1 && !__umul64hi(squares, count)) return {double(squares * count - sum * sum), 0};
    Wide<LIMBS> size = magnitude(total.sum);
    return rounded(product<2 * LIMBS>(total.squares, Wide<1>{count}) - product<2 * LIMBS>(size, size));
}
#endif

DEVICE void write(const Total& total, i64 window, i32 length, const Task& task) {
    u32 count = FLOATING && task.counts ? task.counts[window] : length;
    bool usual = count == task.usual_count;
    double divisor = count;
    if (!FLOATING && task.whole_sums) {
        i64 sum = task.whole_sums[window] = total.sum.word[0];
        if (LIMBS > 1 && total.sum.word[LIMBS - 1] != u64(SIGNED ? sum >> 63 : 0)) *task.trouble = 1;
    }
    if (task.means || (FLOATING && task.sums)) {
        Rounded sum = {double(i64(total.sum.word[0])), 0};
        if (LIMBS > 1) {
            sum = rounded(magnitude(total.sum));
            if (negative(total.sum)) sum.head = -sum.head;
        }
        if (FLOATING) sum.exponent += task.unit;
        if (FLOATING && task.sums) task.sums[window] = scaled(sum.head, sum.exponent);
        if (task.means) {
            double mean = usual ? quotient(sum.head, divisor, task.reciprocal) : sum.head / divisor;
            task.means[window] = scaled(mean, sum.exponent);
        }
    }
#if SQUARE_LIMBS
    Rounded spread = spread_of(total, count);
    if (FLOATING) spread.exponent += 2 * task.unit;
    divisor *= divisor;
    double variance = usual ? quotient(spread.head, divisor, task.squared_reciprocal) : spread.head / divisor;
    if (task.variances) task.variances[window] = scaled(variance, spread.exponent);
    if (task.deviations) task.deviations[window] = scaled(sqrt(variance), spread.exponent >> 1);
#endif
}

// The lowest bit of any value, negated, and a bit above the highest. Both start from a low number.
extern "C" __global__ void bit_range(const Value* values, i64 length, i32* range) {
    i32 negated_lowest = range[0], highest = range[1];
    for (i64 at = i64(blockIdx.x) * blockDim.x + threadIdx.x; at < length; at += i64(gridDim.x) * blockDim.x) {
        int exponent = 0;
        Value value = values[at];
        u64 size = FLOATING ? decoded(value, exponent) : value < 0 ? -u64(value) : u64(value);
        if (size) negated_lowest = max(negated_lowest, -exponent), highest = max(highest, exponent + 64 - __clzll(size));
    }
    if (negated_lowest > range[0]) atomicMax(range, negated_lowest);
    if (highest > range[1]) atomicMax(range + 1, highest);
}
