/* Convolution in two dimensions with one filter for each channel. The vectors lie along the channels. */

struct slide {
  idx input, output, taps, stride, dilation, before;
};

struct depthwise {
  struct slide y, x;
  idx channels;
};

/* The pixels that share each load of the filter. Seven divides the sizes of most images. */
#define PIXELS 7

/* `image` and `filter` start at the first of `count` channels. Taps that reach the padding are left out. */
INLINE void convolve_pixels(const struct depthwise* shape, f32* out, idx at, const f32* image, const f32* filter,
                            vec bias, const struct epilogue* then, idx top, idx first, const int is_inside,
                            const int count) {
  const struct slide y = shape->y, x = shape->x;
  const idx channels = shape->channels;
  vec sums[PIXELS];
  UNROLLED for (int p = 0; p < PIXELS; p++) sums[p] = bias;
  for (idx down = 0; down < y.taps; down++) {
    const idx line = top + down * y.dilation;
    if (line < 0 || line >= y.input) continue;
    for (idx across = 0; across < x.taps; across++) {
      const vec weight = v_load(filter + (down * x.taps + across) * channels, count);
      const idx left = first * x.stride + across * x.dilation - x.before;
      idx source = (line * x.input + left) * channels;
      UNROLLED for (int p = 0; p < PIXELS; p++, source += x.stride * channels) {
        if (is_inside || (size_t)(left + p * x.stride) < (size_t)x.input)
          sums[p] = v_mul_add(v_load(image + source, count), weight, sums[p]);
      }
    }
  }
  UNROLLED for (int p = 0; p < PIXELS; p++) {
    if (is_inside || first + p < x.output) v_finish(out, at + p * channels, sums[p], then, count);
  }
}

/* Computes the lines from `first` to before `last`, counted through all the images of a batch. */
INLINE void convolve_depthwise(const struct depthwise* shape, f32* out, const f32* images, const f32* filter,
                               const struct epilogue* then, idx first, idx last) {
  const struct slide y = shape->y, x = shape->x;
  const idx channels = shape->channels;
  for (idx line = first; line < last; line++) {
    const f32* image = images + line / y.output * y.input * x.input * channels;
    const idx top = line % y.output * y.stride - y.before;
    for (idx pixel = 0; pixel < x.output; pixel += PIXELS) {
      const idx left = pixel * x.stride - x.before, right = left + (PIXELS - 1) * x.stride + (x.taps - 1) * x.dilation;
      const int is_inside = left >= 0 && right < x.input && pixel + PIXELS <= x.output;
      for (idx c = 0; c < channels; c += LANES) {
        const int count = LANES_LEFT(c, channels);
        const idx at = (line * x.output + pixel) * channels + c;
        const vec bias = then->bias ? v_load(then->bias + c, count) : v_splat(0);
        if (is_inside && count == LANES) {
          convolve_pixels(shape, out, at, image + c, filter + c, bias, then, top, pixel, 1, LANES);
        } else {
          convolve_pixels(shape, out, at, image + c, filter + c, bias, then, top, pixel, 0, count);
        }
      }
    }
  }
}
