/* The arithmetic behind core/algebra.h. A term is rounded before it is added, in every kernel, so
 * equal order gives equal bits. */
#ifndef RG_GPU_SPGEMM_SEMIRING_CUH
#define RG_GPU_SPGEMM_SEMIRING_CUH

#include <cmath>
#include <cstdint>
#include <cstring>
#include <cuda_runtime.h>
#include <type_traits>

namespace rg {

using Signed = long long;
using Unsigned = unsigned long long;

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
    Real real, imaginary;
};

template <class T>
constexpr bool is_complex = false;
template <class Real>
constexpr bool is_complex<Complex<Real>> = true;

template <class T>
__device__ T from_real(float value) {
    if constexpr (is_complex<T>)
        return {value, value == 0 ? value : 0};
    else
        return T(value);
}

template <class T>
__device__ auto bits_of(T value) {
    std::conditional_t<sizeof(T) == sizeof(unsigned), unsigned, Unsigned> bits;
    static_assert(sizeof bits == sizeof value);
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

template <class T>
__device__ bool same_bits(T x, T y) {
    if constexpr (is_complex<T>)
        return same_bits(x.real, y.real) && same_bits(x.imaginary, y.imaginary);
    else
        return bits_of(x) == bits_of(y);
}

/* Returns what it found. */
template <class T>
__device__ T compare_and_swap(T *target, T expected, T value) {
    auto found = atomicCAS(reinterpret_cast<decltype(bits_of(value)) *>(target), bits_of(expected),
                           bits_of(value));
    memcpy(&value, &found, sizeof value);
    return value;
}

template <class Operator, class T>
__device__ void accumulate_by_swapping(T *target, T term) {
    T found = *target;
    T expected;
    do {
        expected = found;
        found = compare_and_swap(target, expected, Operator::apply(expected, term));
    } while (!same_bits(found, expected));
}

struct PLUS {
    /* Adding to -0 changes nothing; adding to +0 would turn a -0 into +0. */
    template <class T>
    static __device__ T identity() {
        return from_real<T>(-0.0F);
    }

    template <class T>
    static __device__ T apply(T x, T y) {
        if constexpr (is_complex<T>)
            return {x.real + y.real, x.imaginary + y.imaginary};
        else if constexpr (std::is_integral_v<T>)
            return T(Unsigned(x) + Unsigned(y));
        else
            return x + y;
    }

    template <class T>
    static __device__ T change(T from, T to) {
        if constexpr (is_complex<T>)
            return {change(from.real, to.real), change(from.imaginary, to.imaginary)};
        else if constexpr (std::is_integral_v<T>)
            return T(Unsigned(to) - Unsigned(from));
        else
            return isfinite(to) ? to - from : to;
    }

    template <class T>
    static __device__ void accumulate(T *target, T term) {
        if constexpr (is_complex<T>) {
            accumulate(&target->real, term.real);
            accumulate(&target->imaginary, term.imaginary);
        } else if constexpr (std::is_same_v<T, float>) {
            /* In global memory atomicAdd flushes subnormals to 0. Beside a term this large, one
             * would be rounded away, and none can result. */
            if (__isShared(target) || fabsf(term) >= 0x1p-100F)
                atomicAdd(target, term);
            else
                accumulate_by_swapping<PLUS>(target, term);
        } else if constexpr (std::is_integral_v<T>) {
            atomicAdd(reinterpret_cast<Unsigned *>(target), Unsigned(term));
        } else {
            atomicAdd(target, term);
        }
    }
};

template <bool LARGEST>
struct Extreme {
    template <class T>
    static __device__ T identity() {
        if constexpr (std::is_same_v<T, Signed>)
            return LARGEST ? INT64_MIN : INT64_MAX;
        else if constexpr (std::is_same_v<T, Unsigned>)
            return LARGEST ? 0 : UINT64_MAX;
        else
            return LARGEST ? -INFINITY : INFINITY;
    }

    template <class T>
    static __device__ T apply(T x, T y) {
        if constexpr (std::is_floating_point_v<T>) {
            if (isnan(y))
                return y;
        }
        return (LARGEST ? y > x : y < x) ? y : x;
    }

    template <class T>
    static __device__ T change(T, T to) {
        return to;
    }

    template <class T>
    static __device__ void accumulate(T *target, T term) {
        accumulate_by_swapping<Extreme>(target, term);
    }
};

using MIN = Extreme<false>;
using MAX = Extreme<true>;

struct TIMES {
    template <class T>
    static __device__ T apply(T x, T y) {
        if constexpr (is_complex<T>)
            return {x.real * y.real - x.imaginary * y.imaginary,
                    x.real * y.imaginary + x.imaginary * y.real};
        else if constexpr (std::is_integral_v<T>)
            return T(Unsigned(x) * Unsigned(y));
        else
            return x * y;
    }
};

struct PAIR {
    template <class T>
    static __device__ T apply(T, T) {
        return from_real<T>(1);
    }
};

template <class T, class Add, class Multiply>
struct Semiring {
    using Value = T;
    static constexpr bool has_values = true;

    static __device__ T load(const void *values, int64_t at) {
        if constexpr (std::is_same_v<Multiply, PAIR>)
            return {};
        else
            return static_cast<const T *>(values)[at];
    }
    static __device__ void store(void *values, int64_t at, T value) {
        static_cast<T *>(values)[at] = value;
    }
    static __device__ T zero() { return Add::template identity<T>(); }
    static __device__ T add(T x, T y) { return Add::apply(x, y); }
    /* What took a sum from one value to the other, up to rounding. */
    static __device__ T change(T from, T to) { return Add::change(from, to); }
    static __device__ T multiply(T x, T y) { return Multiply::apply(x, y); }
    static __device__ void add_atomically(T *sum, T term) { Add::accumulate(sum, term); }
};

/* For counting, and for bool. */
struct Pattern {
    struct Value {};
    static constexpr bool has_values = false;

    static __device__ Value load(const void *, int64_t) { return {}; }
    static __device__ void store(void *, int64_t, Value) {}
    static __device__ Value zero() { return {}; }
    static __device__ Value add(Value, Value) { return {}; }
    static __device__ Value multiply(Value, Value) { return {}; }
};

} // namespace rg

#endif
