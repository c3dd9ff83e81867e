//! Makes a failing program as small as it can be while it still fails.

use ndfuse_core::Flags;

use super::program::{Act, Cut, Expr, Form, Place, Program, Region, Statement};
use super::values::{Home, Noise, Spread};

pub fn shrink(mut program: Program, fails: impl Fn(&Program) -> bool) -> Program {
    // After a success the search goes on from the same place, since what came before has just been tried.
    let mut place = 0;
    loop {
        let mut candidates = simpler_programs(&program);
        let order = (place.min(candidates.len())..candidates.len()).chain(0..place.min(candidates.len()));
        let Some(found) = order.into_iter().find(|&at| fails(&candidates[at])) else { return program };
        (program, place) = (candidates.swap_remove(found), found);
    }
}

fn simpler_programs(program: &Program) -> Vec<Program> {
    let blocks = simpler_blocks(&program.statements).into_iter();
    let mut all: Vec<_> =
        blocks.map(|statements| Program { statements, shape: program.shape.clone(), ..*program }).collect();
    let shorter = |&extent: &usize| fewer(extent).map(|extent| vec![extent]).chain([vec![]]).collect();
    let shapes = replacements(&program.shape, shorter).into_iter().filter(|shape| !shape.is_empty());
    all.extend(shapes.map(|shape| Program { shape, ..program.clone() }));
    all.extend(program.watch.any().then(|| Program { watch: Flags::NONE, ..program.clone() }));
    all
}

fn fewer(count: usize) -> impl Iterator<Item = usize> {
    [count / 2, count - count / 8, count - 1].into_iter().filter(move |fewer| (1..count).contains(fewer))
}

/// The lists in which one item has given way to one of its `alternatives`.
fn replacements<T: Clone>(list: &[T], alternatives: impl Fn(&T) -> Vec<Vec<T>>) -> Vec<Vec<T>> {
    let splice = |at: usize| move |items: Vec<T>| [&list[..at], &items, &list[at + 1..]].concat();
    (0..list.len()).flat_map(|at| alternatives(&list[at]).into_iter().map(splice(at))).collect()
}

fn simpler_blocks(block: &[Statement]) -> Vec<Vec<Statement>> {
    let mut all = replacements(block, |_| vec![vec![]]);
    all.extend(replacements(block, |statement| {
        let mut simpler = Vec::new();
        let mut change = |edit: &dyn Fn(&mut Statement)| {
            let mut changed = statement.clone();
            edit(&mut changed);
            simpler.push(vec![changed]);
        };
        match statement.act {
            Act::Repeat(turns) => fewer(turns).for_each(|turns| change(&|s| s.act = Act::Repeat(turns))),
            Act::Let(_) => change(&|s| s.act = Act::Read),
            _ => {}
        }
        if statement.region != Region::Full {
            change(&|s| s.region = Region::Full);
        }
        simpler_blocks(&statement.body).iter().for_each(|body| change(&|s| s.body = body.clone()));
        simpler_parts(&statement.parts).iter().for_each(|parts| change(&|s| s.parts = parts.clone()));
        simpler.extend((!statement.body.is_empty()).then(|| statement.body.clone()));
        simpler
    }));
    all
}

fn simpler_parts(parts: &[Expr]) -> Vec<Vec<Expr>> {
    replacements(parts, |expr| {
        let mut simpler = expr.parts.clone();
        if !matches!(expr.form, Form::Name(0)) {
            simpler.push(Expr { form: Form::Name(0), parts: vec![] });
        }
        simpler.extend(simpler_forms(expr.form).into_iter().map(|form| Expr { form, parts: expr.parts.clone() }));
        simpler.extend(simpler_parts(&expr.parts).into_iter().map(|parts| Expr { form: expr.form, parts }));
        simpler.into_iter().map(|expr| vec![expr]).collect()
    })
}

fn simpler_forms(form: Form) -> Vec<Form> {
    match form {
        Form::Window(cuts) => {
            let plainer = |&cut: &Cut| {
                let still = Cut { place: Place { drift: 0, ..cut.place }, ..cut };
                let forwards = Cut { place: cut.place, ..Cut::default() };
                [Cut::default(), still, forwards].into_iter().filter(|&other| other != cut).map(|c| vec![c]).collect()
            };
            replacements(&cuts, plainer).into_iter().map(|cuts| Form::Window(cuts.try_into().unwrap())).collect()
        }
        Form::Noise(noise) => [
            (noise.spread != Spread::Small).then_some(Noise { spread: Spread::Small, ..noise }),
            (noise.home != Home::Adopted).then_some(Noise { home: Home::Adopted, ..noise }),
            noise.is_fortran.then_some(Noise { is_fortran: false, ..noise }),
        ]
        .into_iter()
        .flatten()
        .map(Form::Noise)
        .collect(),
        _ => vec![],
    }
}
