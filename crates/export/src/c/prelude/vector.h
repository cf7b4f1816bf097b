/* Vectors of floats, as wide as the target's registers. GCC's vector extensions serve every target, and a few
   instructions that they cannot spell come from inline assembly, which needs no slow header. */

#if defined(__AVX512F__)
#define LANES 16
#define EACH_LANE(f, x)                                                                                         \
  f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5), f(x, 6), f(x, 7), f(x, 8), f(x, 9), f(x, 10), f(x, 11), \
      f(x, 12), f(x, 13), f(x, 14), f(x, 15)
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 8
#define EACH_LANE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3), f(x, 4), f(x, 5), f(x, 6), f(x, 7)
#else
#define LANES 4
#define EACH_LANE(f, x) f(x, 0), f(x, 1), f(x, 2), f(x, 3)
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef float stored_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
/* All ones in a lane that is true. */
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

#define UNROLLED _Pragma("GCC unroll 16")
#define LANES_LEFT(at, len) ((len) % LANES ? (int)MIN((len) - (at), LANES) : LANES)
#define ITSELF(x, lane) (x)
#define PARTNER(distance, lane) (((distance) ^ (lane)) % LANES)
#define LANEWISE(formula)                                     \
  vec y = a;                                                  \
  for (int lane = 0; lane < LANES; lane++) y[lane] = formula; \
  return y

INLINE vec v_splat(float x) { return (vec){EACH_LANE(ITSELF, x)}; }
INLINE mask v_first(int count) { return (mask){EACH_LANE(PARTNER, 0)} < count; }
INLINE vec v_select(mask which, vec yes, vec no) { return (vec)((which & (mask)yes) | (~which & (mask)no)); }
INLINE vec v_add(vec a, vec b) { return a + b; }
INLINE vec v_sub(vec a, vec b) { return a - b; }
INLINE vec v_mul(vec a, vec b) { return a * b; }
INLINE vec v_div(vec a, vec b) { return a / b; }
INLINE vec v_and(vec a, vec b) { return (vec)((mask)a & (mask)b); }
INLINE vec v_xor(vec a, vec b) { return (vec)((mask)a ^ (mask)b); }
INLINE vec v_to_exponent(vec a) { return (vec)((words)a << 23); }
INLINE vec v_of_exponent(vec a) { return (vec)((words)a >> 23); }
INLINE mask v_equal(vec a, vec b) { return a == b; }
INLINE mask v_less(vec a, vec b) { return a < b; }
INLINE mask v_less_equal(vec a, vec b) { return a <= b; }
INLINE vec v_if_equal(vec a, vec b, vec yes, vec no) { return v_select(a == b, yes, no); }
INLINE vec v_if_less(vec a, vec b, vec yes, vec no) { return v_select(a < b, yes, no); }
INLINE vec v_if_less_equal(vec a, vec b, vec yes, vec no) { return v_select(a <= b, yes, no); }

#define INSTRUCTION(text, kind, ...)         \
  vec y;                                     \
  __asm__(text : "=" kind(y) : __VA_ARGS__); \
  return y

/* v_above is `a > b ? a : b`, and v_below is `a < b ? a : b`. v_nearest takes a tie to the even integer. */
#if LANES > 4
#if LANES == 16
#define ROUNDING "vrndscaleps"
#else
#define ROUNDING "vroundps"
#endif
INLINE vec v_above(vec a, vec b) { INSTRUCTION("vmaxps %2, %1, %0", "v", "v"(a), "v"(b)); }
INLINE vec v_below(vec a, vec b) { INSTRUCTION("vminps %2, %1, %0", "v", "v"(a), "v"(b)); }
INLINE vec v_root(vec a) { INSTRUCTION("vsqrtps %1, %0", "v", "v"(a)); }
INLINE vec v_down(vec a) { INSTRUCTION(ROUNDING " $9, %1, %0", "v", "v"(a)); }
INLINE vec v_nearest(vec a) { INSTRUCTION(ROUNDING " $8, %1, %0", "v", "v"(a)); }
INLINE vec v_mul_add(vec a, vec b, vec c) { INSTRUCTION("vfmadd231ps %2, %1, %0", "v", "v"(a), "v"(b), "0"(c)); }
#else
INLINE vec v_above(vec a, vec b) { return v_select(a > b, a, b); }
INLINE vec v_below(vec a, vec b) { return v_select(a < b, a, b); }
#if defined(__aarch64__)
INLINE vec v_root(vec a) { INSTRUCTION("fsqrt %0.4s, %1.4s", "w", "w"(a)); }
INLINE vec v_down(vec a) { INSTRUCTION("frintm %0.4s, %1.4s", "w", "w"(a)); }
INLINE vec v_nearest(vec a) { INSTRUCTION("frintn %0.4s, %1.4s", "w", "w"(a)); }
INLINE vec v_mul_add(vec a, vec b, vec c) { INSTRUCTION("fmla %0.4s, %1.4s, %2.4s", "w", "w"(a), "w"(b), "0"(c)); }
#else
#if defined(__SSE2__)
INLINE vec v_root(vec a) { return __builtin_ia32_sqrtps(a); }
#else
INLINE vec v_root(vec a) { LANEWISE(sqrtf(a[lane])); }
#endif
/* From 2^23 on, every float is an integer. */
INLINE vec v_nearest(vec a) {
  vec sign = v_and(a, v_splat(-0.0f)), size = v_xor(a, sign);
  return v_select(size < 0x1p23f, v_xor(size + 0x1p23f - 0x1p23f, sign), a);
}
INLINE vec v_down(vec a) { return v_if_less(a, v_nearest(a), v_nearest(a) - 1.0f, v_nearest(a)); }
INLINE vec v_mul_add(vec a, vec b, vec c) { return a * b + c; }
#endif
#endif

INLINE vec v_max(vec a, vec b) { return v_if_equal(a, a, v_above(a, b), a); }
INLINE vec v_min(vec a, vec b) { return v_if_equal(a, a, v_below(a, b), a); }

/* These touch the first `count` lanes alone. */
INLINE vec v_gather(const f32* from, idx stride, int count) {
  vec a = v_splat(0);
  LANEWISE(lane < count ? from[lane * stride] : 0);
}

INLINE vec v_load(const f32* from, int count) {
  if (count == LANES) return *(const stored_vec*)from;
#if LANES == 16
  INSTRUCTION("vmovups %1, %0%{%2%}%{z%}", "v", "m"(*(const stored_vec*)from), "Yk"((uint16_t)((1u << count) - 1)));
#elif LANES == 8
  INSTRUCTION("vmaskmovps %1, %2, %0", "x", "m"(*(const stored_vec*)from), "x"(v_first(count)));
#else
  return v_gather(from, 1, count);
#endif
}

INLINE void v_store(f32* to, vec a, int count) {
  if (count == LANES) {
    *(stored_vec*)to = a;
    return;
  }
#if LANES == 16
  __asm__("vmovups %1, %0%{%2%}" : "+m"(*(stored_vec*)to) : "v"(a), "Yk"((uint16_t)((1u << count) - 1)));
#elif LANES == 8
  __asm__("vmaskmovps %1, %2, %0" : "+m"(*(stored_vec*)to) : "x"(a), "x"(v_first(count)));
#else
  for (int lane = 0; lane < LANES; lane++)
    if (lane < count) to[lane] = a[lane];
#endif
}

INLINE mask v_gather_mask(const u8* from, idx stride, int count) {
  mask y = {0};
  for (int lane = 0; lane < LANES; lane++) y[lane] = lane < count ? from[lane * stride] : 0;
  return y != 0;
}

INLINE void v_store_mask(u8* to, mask a, int count) {
  for (int lane = 0; lane < LANES; lane++)
    if (lane < count) to[lane] = a[lane] != 0;
}

#if defined(__clang__)
#define SWAPPED(a, distance) __builtin_shufflevector(a, a, EACH_LANE(PARTNER, distance))
#else
#define SWAPPED(a, distance) __builtin_shuffle(a, (mask){EACH_LANE(PARTNER, distance)})
#endif

/* All lanes combined, in every lane. */
#define ACROSS(op)                               \
  INLINE vec v_across_##op(vec a) {              \
    if (LANES > 8) a = v_##op(a, SWAPPED(a, 8)); \
    if (LANES > 4) a = v_##op(a, SWAPPED(a, 4)); \
    a = v_##op(a, SWAPPED(a, 2));                \
    return v_##op(a, SWAPPED(a, 1));             \
  }
ACROSS(add)
ACROSS(mul)
ACROSS(max)
ACROSS(min)

/* `near` where a lane of `a` is within `limit` of zero, which all nearly always are, and libm's answer elsewhere. */
INLINE vec v_patched(vec near, vec a, float limit, float (*exact)(float)) {
  vec size = v_above(a, -a), is_far = v_if_less(v_splat(limit), size, v_splat(1), v_splat(0));
  if (__builtin_expect(v_across_add(is_far)[0] == 0, 1)) return near;
  LANEWISE(is_far[lane] != 0 ? exact(a[lane]) : near[lane]);
}

/* What a product does to its sums before it stores them. Either pointer may be null. */
struct epilogue {
  const f32 *bias, *residual;
  float low, high;
};

INLINE void v_finish(f32* out, idx at, vec sum, const struct epilogue* then, int count) {
  if (then->residual) sum += v_load(then->residual + at, count);
  v_store(out + at, v_below(v_splat(then->high), v_above(v_splat(then->low), sum)), count);
}
