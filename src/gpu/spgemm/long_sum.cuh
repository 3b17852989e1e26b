/* A warp adds up a long run of terms, with the bits of adding them one after another.
 *
 * Each lane adds its own part of the run to a guess at the sum before that part. Once every guess
 * equals what the lane before arrived at, the result is the serial one. The guesses come from a
 * scan of what each part changed. They are nearly always right, as a term changes every sum with
 * the same exponent alike, unless its rounding is a tie. */
#ifndef RG_GPU_SPGEMM_LONG_SUM_CUH
#define RG_GPU_SPGEMM_LONG_SUM_CUH

#include "gpu/spgemm/block_sums.cuh"

namespace rg {

template <class Value>
constexpr int TERMS_A_PART = sizeof(Value) > 8 ? 8 : 16;

/* Only the first `lanes` have terms. Each round settles at least one more of them. */
template <class S, class Value, int TERMS>
__device__ Value add_parts(Value sum, const Value (&part)[TERMS], int lanes) {
    int lane = Warp::lane();
    for (Value start = sum;;) {
        Value end = start;
#pragma unroll
        for (int i = 0; i < TERMS; i++)
            end = S::add(end, part[i]);
        Value due = value_from_lane(end, max(lane - 1, 0));
        unsigned wrong = Warp::ballot(lane > 0 && lane < lanes && !same_bits(start, due));
        if (wrong == 0)
            return value_from_lane(end, lanes - 1);

        int first = __ffs(int(wrong)) - 1;
        Value guess = lane == first - 1 ? end : lane < first ? S::zero() : S::change(start, end);
#pragma unroll
        for (int distance = 1; distance < WARP; distance *= 2) {
            Value earlier = value_from_lane(guess, max(lane - distance, 0));
            guess = lane < distance ? guess : S::add(earlier, guess);
        }
        guess = value_from_lane(guess, max(lane - 1, 0));
        start = lane < first ? start : lane == first ? due : guess;
    }
}

/* Every lane gives the same arguments, and gets the result. */
template <class S, class Value>
__device__ Value add_long_run(Value sum, const Value *terms, int count) {
    constexpr int TERMS = TERMS_A_PART<Value>;
    for (int first = 0; first < count; first += WARP * TERMS) {
        Value part[TERMS];
        int own = first + Warp::lane() * TERMS;
#pragma unroll
        for (int i = 0; i < TERMS; i++)
            part[i] = own + i < count ? terms[own + i] : S::zero();
        sum = add_parts<S>(sum, part, min(divide_up(count - first, TERMS), WARP));
    }
    return sum;
}

} // namespace rg

#endif
