/* 3x3 convolution by Winograd's F(4x4, 3x3): 36 products for a tile of 16 outputs, where the direct way takes 144.
   The points are the run time's: 0, A, -A, B, -B and infinity. The filter has been transformed already. */

#define A 0.625f
#define B 1.5f

struct winograd {
  idx height, width, channels, top, left;
  idx out_height, out_width, filters;
  /* The tiles of all images, how many are taken at once, and the floats of one point's filter. */
  idx tiles, block, filter_len;
};

INLINE vec v_scaled(vec x, float scale, vec term) { return v_mul_add(x, v_splat(scale), term); }

/* Six values against each point's Lagrange polynomial. Its divisor is in the filter. */
INLINE void transform_inputs(vec* d) {
  const vec d0 = d[0], d1 = d[1], d2 = d[2], d3 = d[3], d4 = d[4], d5 = d[5];
  const vec even_a = v_scaled(d2, -B * B, d4), odd_a = v_scaled(d1, -B * B, d3);
  const vec even_b = v_scaled(d2, -A * A, d4), odd_b = v_scaled(d1, -A * A, d3);
  d[0] = v_scaled(d0, A * A * B * B, v_scaled(d2, -(A * A + B * B), d4));
  d[1] = v_scaled(odd_a, A, even_a), d[2] = v_scaled(odd_a, -A, even_a);
  d[3] = v_scaled(odd_b, B, even_b), d[4] = v_scaled(odd_b, -B, even_b);
  d[5] = v_scaled(d1, A * A * B * B, v_scaled(d3, -(A * A + B * B), d5));
}

/* Output `j` sums each point's product times the point to the power `j`. */
INLINE void transform_outputs(vec* m) {
  const vec even_a = m[1] + m[2], odd_a = m[1] - m[2];
  const vec even_b = m[3] + m[4], odd_b = m[3] - m[4];
  m[0] += even_a + even_b;
  m[1] = v_scaled(odd_a, A, odd_b * B);
  m[2] = v_scaled(even_a, A * A, even_b * (B * B));
  m[3] = v_scaled(odd_a, A * A * A, v_scaled(odd_b, B * B * B, m[5]));
}

#undef A
#undef B

/* The floats of one point's matrix, with a line more so that the 36 do not meet in the same sets of the cache. */
#define PLANE(shape, columns) ((shape)->block * (columns) + 16)

ROUTINE void gather_tile(const struct winograd* shape, f32* to, const f32* image, idx y, idx x) {
  const idx channels = shape->channels, plane = PLANE(shape, channels);
  const f32* pixels[36];
  for (int at = 0; at < 36; at++) {
    const idx line = y + at / 6 - shape->top, column = x + at % 6 - shape->left;
    const int is_inside = line >= 0 && line < shape->height && column >= 0 && column < shape->width;
    pixels[at] = is_inside ? image + (line * shape->width + column) * channels : NULL;
  }
  for (idx c = 0; c < channels; c += LANES) {
    const int count = (int)MIN(channels - c, LANES);
    vec d[36];
    for (int line = 0; line < 36; line += 6) {
      UNROLLED for (int at = 0; at < 6; at++) d[line + at] =
          pixels[line + at] ? v_load(pixels[line + at] + c, count) : v_splat(0);
      transform_inputs(d + line);
    }
    for (int column = 0; column < 6; column++) {
      vec part[6];
      UNROLLED for (int at = 0; at < 6; at++) part[at] = d[6 * at + column];
      transform_inputs(part);
      UNROLLED for (int at = 0; at < 6; at++) v_store(to + (6 * at + column) * plane + c, part[at], count);
    }
  }
}

/* It gives whether all of the tile is finite. `start` is where its first result goes. */
ROUTINE int scatter_tile(const struct winograd* shape, f32* out, idx start, const f32* from,
                         const struct epilogue* epilogue, idx lines, idx columns) {
  const struct epilogue then = *epilogue;
  const idx filters = shape->filters, plane = PLANE(shape, filters), pitch = shape->out_width * filters;
  vec flaws = v_splat(0);
  for (idx c = 0; c < filters; c += LANES) {
    const int count = (int)MIN(filters - c, LANES);
    const vec bias = then.bias ? v_load(then.bias + c, count) : v_splat(0);
    vec m[4][6];
    for (int column = 0; column < 6; column++) {
      vec part[6];
      UNROLLED for (int at = 0; at < 6; at++) part[at] = v_load(from + (6 * at + column) * plane + c, count);
      transform_outputs(part);
      UNROLLED for (int at = 0; at < 4; at++) m[at][column] = part[at];
    }
    for (int line = 0; line < lines; line++) {
      transform_outputs(m[line]);
      UNROLLED for (int at = 0; at < 4; at++) {
        flaws = v_scaled(m[line][at], 0, flaws);
        if (at < columns) v_finish(out, start + line * pitch + at * filters + c, m[line][at] + bias, &then, count);
      }
    }
  }
  return v_across_add(flaws)[0] == 0;
}

/* The transforms smear a NaN or an infinity over its tile. So this then gives 0, and leaves the work to the direct way.
 */
ROUTINE int convolve_winograd(const struct winograd* shape, const struct product* product, f32* out, const f32* images,
                              const f32* filter, const struct epilogue* then, f32* inputs, f32* sums) {
  const struct epilogue nothing = {NULL, NULL, -INFINITY, INFINITY};
  const idx across = (shape->out_width + 3) / 4, down = (shape->out_height + 3) / 4;
  for (idx first = 0; first < shape->tiles; first += shape->block) {
    const idx count = MIN(shape->tiles - first, shape->block);
    for (idx tile = first; tile < first + count; tile++) {
      const f32* image = images + tile / across / down * shape->height * shape->width * shape->channels;
      gather_tile(shape, inputs + (tile - first) * shape->channels, image, tile / across % down * 4, tile % across * 4);
    }
    for (int point = 0; point < 36; point++) {
      multiply(product, sums + point * PLANE(shape, shape->filters), inputs + point * PLANE(shape, shape->channels),
               filter + point * shape->filter_len, &nothing, 0, count);
    }
    for (idx tile = first; tile < first + count; tile++) {
      const idx y = tile / across % down * 4, x = tile % across * 4;
      const idx start = ((tile / across / down * shape->out_height + y) * shape->out_width + x) * shape->filters;
      if (!scatter_tile(shape, out, start, sums + (tile - first) * shape->filters, then, MIN(shape->out_height - y, 4),
                        shape->out_width - x))
        return 0;
    }
  }
  return 1;
}
