//! The built-in programs, as text. Each makes its inputs, flushes, and then does the work that is timed.

pub(super) struct BuiltIn {
    pub name: &'static str,
    /// The statements, for arrays of about this many elements.
    pub text: fn(usize) -> String,
}

pub(super) const ALL: [BuiltIn; 6] = [
    BuiltIn { name: "heat", text: heat },
    BuiltIn { name: "waves", text: waves },
    BuiltIn { name: "dot", text: dot },
    BuiltIn { name: "softmax", text: softmax },
    BuiltIn { name: "pairs", text: pairs },
    BuiltIn { name: "matmul", text: matmul },
];

/// Arrays `x` and `y` of this shape, then ten times the body, then a read of the result.
fn program(shape: &[usize], body: &str, result: &str) -> String {
    let size: usize = shape.iter().product();
    let (step, body) = (1.0 / size as f64, format!("{body}\n").repeat(10));
    format!(
        "ndfuse 1
        new i int64[{size}] = arange()
        new x float64{shape:?} = multiply(i{{int64{shape:?}}}, {step:?}, dtype=float64)
        new y float64{shape:?} = subtract(1, x)
        free i
        flush
        {body}
        read {result}
        end"
    )
}

fn heat(elements: usize) -> String {
    let side = elements.isqrt().max(3);
    let inner = [side - 2; 2];
    let body = format!(
        "new t float64{inner:?} = add(x[:-2, 1:-1], x[2:, 1:-1])
        new t float64{inner:?} = add(t, x[1:-1, :-2])
        new t float64{inner:?} = add(t, x[1:-1, 2:])
        x[1:-1, 1:-1] = multiply(t, 0.25)
        free t"
    );
    program(&[side, side], &body, "x[1, 1]")
}

fn waves(n: usize) -> String {
    let body = format!(
        "new t float64[{n}] = negative(x)
        new t float64[{n}] = exp(t)
        new u float64[{n}] = sin(y)
        y = multiply(t, u)
        free t
        free u
        flush"
    );
    program(&[n], &body, "y[0]")
}

fn dot(n: usize) -> String {
    let body = format!(
        "new t float64[{n}] = multiply(x, y)
        new s float64[1] = add.reduce(t)
        free t
        flush"
    );
    program(&[n], &body, "s[0]")
}

fn softmax(elements: usize) -> String {
    let side = elements.isqrt();
    let (all, rows) = ([side, side], [side, 1]);
    let body = format!(
        "new m float64{rows:?} = maximum.reduce(x, axes=[1])
        new t float64{all:?} = subtract(x, m)
        new t float64{all:?} = exp(t)
        new m float64{rows:?} = add.reduce(t, axes=[1])
        y = divide(t, m)
        free t
        free m
        flush"
    );
    program(&all, &body, "y[0, 0]")
}

/// The potential of each of some points in a plane.
fn pairs(elements: usize) -> String {
    let n = elements.isqrt();
    let body = format!(
        "new t float64[{n}, {n}] = subtract(x[:, None], x)
        new t float64[{n}, {n}] = square(t)
        new u float64[{n}, {n}] = subtract(y[:, None], y)
        new u float64[{n}, {n}] = square(u)
        new t float64[{n}, {n}] = add(t, u)
        new t float64[{n}, {n}] = add(t, 0.01)
        new t float64[{n}, {n}] = sqrt(t)
        new t float64[{n}, {n}] = reciprocal(t)
        new s float64[{n}, 1] = add.reduce(t, axes=[1])
        free t
        free u
        flush"
    );
    program(&[n], &body, "s[0, 0]")
}

fn matmul(elements: usize) -> String {
    let shape = [(elements.isqrt() / 4).max(1); 2];
    program(&shape, &format!("new p float64{shape:?} = matmul(x, y)\nflush"), "p[0, 0]")
}
