//! Finds the blocks that can run and the values that they need.
//!
//! In `loop(i, x): x2 = x + 1; jump loop(i + 1, x2)`, nothing but `x` itself needs `x`, so both it and `x2` go.

use crate::ir::{Block, Definition, Function, Statement, Terminator, Value};

/// The blocks that can run, each after those that dominate it.
pub fn reachable(function: &Function) -> Vec<Block> {
    let (mut order, mut seen, mut pending) = (Vec::new(), vec![false; function.blocks.len()], vec![Block(0)]);
    while let Some(block) = pending.pop() {
        if std::mem::replace(&mut seen[block.0 as usize], true) {
            continue;
        }
        order.push(block);
        for statement in &function[block].statements {
            if let Statement::Guard { exit, .. } = *statement {
                pending.push(exit);
            }
        }
        match function[block].terminator {
            Terminator::Jump(target, _) => pending.push(target),
            Terminator::Branch { later, sooner, .. } => pending.extend([later, sooner]),
            Terminator::Open | Terminator::Return(_) => {}
        }
    }
    order
}

/// For each value, whether a store, a call, a guard, a branch or a return depends on it.
pub fn needed(function: &Function, blocks: &[Block]) -> Vec<bool> {
    let mut pending: Vec<Value> = function[Block(0)].parameters.clone();
    let mut incoming: Vec<Vec<&[Value]>> = vec![Vec::new(); function.blocks.len()];
    for &block in blocks {
        for statement in &function[block].statements {
            match *statement {
                Statement::Define(value) if matches!(function[value].definition, Definition::Call(_)) => {
                    pending.push(value)
                }
                Statement::Define(_) => {}
                Statement::Store { address, value, .. } => pending.extend([address, value]),
                Statement::Guard { flag, exit, .. } => pending.extend([flag, function[exit].parameters[0]]),
            }
        }
        match function[block].terminator {
            Terminator::Jump(target, ref arguments) => incoming[target.0 as usize].push(arguments),
            Terminator::Branch { flag: value, .. } | Terminator::Return(value) => pending.push(value),
            Terminator::Open => {}
        }
    }
    let mut needed = vec![false; function.nodes.len()];
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut needed[value.0 as usize], true) {
            continue;
        }
        match function[value].definition {
            Definition::Parameter(block, at) => {
                pending.extend(incoming[block.0 as usize].iter().map(|arguments| arguments[at as usize]))
            }
            ref definition => pending.extend(definition.operands()),
        }
    }
    needed
}
