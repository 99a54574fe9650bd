"""Layer norm, causal attention and cross entropy, forward and backward. All arrays are contiguous."""

import tegula
import tegula.language as tl


@tegula.jit
def layer_norm(x, gain, bias, y, inverse_deviations, width, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside = column < width
    values = tl.load(x + row * width + column, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, values - tl.sum(values) / width, 0.0)
    inverse = tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    result = centred * inverse * tl.load(gain + column, inside) + tl.load(bias + column, inside)
    tl.store(y + row * width + column, result, inside)
    tl.store(inverse_deviations + row, inverse)


@tegula.jit
def layer_norm_backward(x, gain, inverse_deviations, dy, dx, dgain, dbias, rows, width, BLOCK: tl.constexpr):
    """Each program takes every so many rows, and leaves its share of the parameters' gradients in a row of its own."""
    share, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside = column < width
    gains = tl.load(gain + column, inside, 0.0)
    gain_sum = tl.zeros((BLOCK,), tl.float32)
    bias_sum = tl.zeros((BLOCK,), tl.float32)
    for row in range(share, rows, tl.num_programs(0)):
        values = tl.load(x + row * width + column, inside, 0.0).to(tl.float32)
        incoming = tl.load(dy + row * width + column, inside, 0.0).to(tl.float32)
        inverse = tl.load(inverse_deviations + row)
        normal = (values - tl.sum(values) / width) * inverse
        scaled = incoming * gains
        result = (scaled - (normal * tl.sum(scaled * normal) + tl.sum(scaled)) / width) * inverse
        tl.store(dx + row * width + column, result, inside)
        gain_sum += incoming * normal
        bias_sum += incoming
    tl.store(dgain + share * width + column, gain_sum, inside)
    tl.store(dbias + share * width + column, bias_sum, inside)


@tegula.jit
def tile_of(array, positions, length, WIDTH: tl.constexpr):
    """Pointers to some rows of this program's head in a [heads, length, WIDTH] array."""
    return array + (tl.program_id(1) * length + positions[:, None]) * WIDTH + tl.arange(0, WIDTH)[None, :]


@tegula.jit
def causal_scores(queries, keys, rows, columns, WIDTH: tl.constexpr):
    return tl.where(rows[:, None] >= columns[None, :], tl.dot(queries, keys.T) * WIDTH**-0.5, -float("inf"))


@tegula.jit
def attention(q, k, v, out, log_totals, length, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """Flash attention; `length` is a multiple of BLOCK."""
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    queries = tl.load(tile_of(q, rows, length, WIDTH))
    top = tl.full((BLOCK,), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    weighted = tl.zeros((BLOCK, WIDTH), tl.float32)
    for block in range(tl.program_id(0) + 1):
        columns = block * BLOCK + tl.arange(0, BLOCK)
        scores = causal_scores(queries, tl.load(tile_of(k, columns, length, WIDTH)), rows, columns, WIDTH)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        values = tl.load(tile_of(v, columns, length, WIDTH))
        weighted = tl.dot(weights.to(values.dtype), values, weighted * fade[:, None])
        total, top = total * fade + tl.sum(weights, 1), new_top
    tl.store(tile_of(out, rows, length, WIDTH), weighted / total[:, None])
    tl.store(log_totals + tl.program_id(1) * length + rows, top + tl.log(total))


@tegula.jit
def weights_and_gradients(q, k, v, out, dout, log_totals, rows, columns, length, WIDTH: tl.constexpr):
    """One block of the attention weights, and of the gradient of the unscaled scores."""
    queries, keys = tl.load(tile_of(q, rows, length, WIDTH)), tl.load(tile_of(k, columns, length, WIDTH))
    incoming, values = tl.load(tile_of(dout, rows, length, WIDTH)), tl.load(tile_of(v, columns, length, WIDTH))
    log_total = tl.load(log_totals + tl.program_id(1) * length + rows)
    weights = tl.exp(causal_scores(queries, keys, rows, columns, WIDTH) - log_total[:, None])
    mean = tl.sum(tl.load(tile_of(out, rows, length, WIDTH)).to(tl.float32) * incoming, 1)
    dscores = weights * (tl.dot(incoming, values.T) - mean[:, None]) * WIDTH**-0.5
    return weights.to(keys.dtype), dscores.to(keys.dtype)


@tegula.jit
def attention_backward(q, k, v, out, dout, log_totals, dq, dk, dv, length, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    """A program's positions are first queries, which see earlier keys, and then keys, which later queries see."""
    own = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for_queries = tl.zeros((BLOCK, WIDTH), tl.float32)
    for block in range(tl.program_id(0) + 1):
        columns = block * BLOCK + tl.arange(0, BLOCK)
        _, dscores = weights_and_gradients(q, k, v, out, dout, log_totals, own, columns, length, WIDTH)
        for_queries = tl.dot(dscores, tl.load(tile_of(k, columns, length, WIDTH)), for_queries)
    tl.store(tile_of(dq, own, length, WIDTH), for_queries)

    for_keys = tl.zeros((BLOCK, WIDTH), tl.float32)
    for_values = tl.zeros((BLOCK, WIDTH), tl.float32)
    for block in range(tl.program_id(0), length // BLOCK):
        rows = block * BLOCK + tl.arange(0, BLOCK)
        weights, dscores = weights_and_gradients(q, k, v, out, dout, log_totals, rows, own, length, WIDTH)
        for_keys = tl.dot(dscores.T, tl.load(tile_of(q, rows, length, WIDTH)), for_keys)
        for_values = tl.dot(weights.T, tl.load(tile_of(dout, rows, length, WIDTH)), for_values)
    tl.store(tile_of(dk, own, length, WIDTH), for_keys)
    tl.store(tile_of(dv, own, length, WIDTH), for_values)


@tegula.jit
def cross_entropy(logits, labels, losses, log_totals, classes, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(logits + row * classes + column, column < classes, -float("inf")).to(tl.float32)
    top = tl.max(values)
    log_total = top + tl.log(tl.sum(tl.exp(values - top)))
    tl.store(losses + row, log_total - tl.load(logits + row * classes + tl.load(labels + row)))
    tl.store(log_totals + row, log_total)


@tegula.jit
def cross_entropy_backward(logits, labels, log_totals, dlosses, dlogits, classes, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    chances = tl.exp(tl.load(logits + row * classes + column, column < classes) - tl.load(log_totals + row))
    result = (chances - (column == tl.load(labels + row))) * tl.load(dlosses + row)
    tl.store(dlogits + row * classes + column, result, column < classes)
