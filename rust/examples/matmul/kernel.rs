//! C = A @ B, or with a bias silu(A @ B + bias), in half precision with sums in single.

use tegula::language::*;
use tegula::{Kernel, F16};

type Int = Tile<i32>;

/// Walks the output in bands of `group` rows of tiles, so that neighbours share operands in cache.
fn grouped_tile(index: Int, tiles_m: Int, tiles_n: Int, group: i32) -> (Int, Int) {
    let band = index / (group * tiles_n);
    let height = (tiles_m - band * group).minimum(group);
    let within = index % (group * tiles_n);
    (band * group + within % height, within / height)
}

fn column(x: Int) -> Int {
    x.at((.., NewAxis))
}

fn row<T: Type>(x: Tile<T>) -> Tile<T> {
    x.at((NewAxis, ..))
}

#[allow(clippy::too_many_arguments)]
#[rustfmt::skip]
fn matmul(
    a: Ptr<F16>, b: Ptr<F16>, c: PtrMut<F16>, bias: Option<Ptr<F16>>, size_m: Int, size_n: Int, size_k: Int,
    a_m: Int, a_k: Int, b_k: Int, b_n: Int, c_m: Int, c_n: Int, bm: i32, bn: i32, bk: i32,
) {
    let (tile_m, tile_n) = grouped_tile(program_id(0), size_m.cdiv(bm), size_n.cdiv(bn), 8);
    let m = tile_m * bm + arange(0, bm);
    let n = tile_n * bn + arange(0, bn);
    let k = arange(0, bk);
    let pa = a + column(m) * a_m + row(k) * a_k;
    let pb = b + column(k) * b_k + row(n) * b_n;
    let (_, _, mut acc) = range(0, size_k.cdiv(bk)).fold((pa, pb, zeros::<f32>([bm, bn])), |(pa, pb, acc), step| {
        let (a_in, b_in) = (row(k).lt(size_k - step * bk), column(k).lt(size_k - step * bk));
        let (a_in, b_in) = (a_in & column(m).lt(size_m), b_in & row(n).lt(size_n));
        let acc = dot(pa.load_where(a_in, 0.0), pb.load_where(b_in, 0.0), acc);
        (pa + bk * a_k, pb + bk * b_k, acc)
    });
    if let Some(bias) = bias {
        acc += row((bias + n).load_where(n.lt(size_n), 0.0)).to::<f32>();
        acc *= acc.sigmoid();
    }
    (c + column(m) * c_m + row(n) * c_n).store_where(column(m).lt(size_m) & row(n).lt(size_n), acc.to::<F16>());
}

pub fn matmul_kernel() -> tegula::Result<Kernel> {
    let names = ["a", "b", "c", "bias", "M", "N", "K", "a_m", "a_k", "b_k", "b_n", "c_m", "c_n", "BM", "BN", "BK"];
    Kernel::new("matmul", names, matmul)
}
