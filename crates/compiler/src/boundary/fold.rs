//! Folds an index that is known.

use halogrid_core::ir::Rule;

/// The rules of the low and the high side of an axis.
pub type Rules<V> = [Option<Rule<V>>; 2];

/// Where the value at an index comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cell<V> {
    /// This cell of the grid.
    Inside(i64),
    /// This cell of the array's own halo.
    Halo(i64),
    /// A rule's constant.
    Constant(V),
}

/// The value at an index: its `cell`, negated or not, plus `2 v` of each side as often as `wall_counts` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FoldedIndex<V> {
    /// Where the value comes from.
    pub cell: Cell<V>,
    /// Whether its sign changes.
    pub is_negated: bool,
    /// For the low and the high side. It is 0 for a side whose rule is not `antisymmetric(v)`.
    pub wall_counts: [i64; 2],
}

/// Returns which sides of `rules` mirror, which do so about their last cell, and which negate.
pub(super) fn classify_rules<V>(rules: &Rules<V>) -> [[bool; 2]; 3] {
    let test_sides = |test: fn(&Rule<V>) -> bool| [0, 1].map(|side| rules[side].as_ref().is_some_and(test));
    [test_sides(Rule::mirrors), test_sides(|rule| matches!(rule, Rule::Reflect)), test_sides(Rule::negates)]
}

/// Folds `index` into an axis of `n` cells under `rules`. A side without a rule counts as `edge`: programs cannot
/// read past it, but a back end may compute more cells than it stores.
#[inline]
pub fn fold_index<V: Copy>(index: i64, n: i64, rules: Rules<V>) -> FoldedIndex<V> {
    let plain = |index| FoldedIndex { cell: Cell::Inside(index), is_negated: false, wall_counts: [0; 2] };
    if (0..n).contains(&index) {
        return plain(index);
    }
    if let Some(Rule::Wrap) = rules[0] {
        return plain(index.rem_euclid(n));
    }
    let [mirrors, reflects, negates] = classify_rules(&rules);
    let [low_skip, high_skip] = reflects.map(i64::from);
    let (index, is_negated, wall_counts) = if mirrors == [true; 2] {
        let period = (2 * n - low_skip - high_skip).max(1);
        let (period_count, remainder) = (index.div_euclid(period), index.rem_euclid(period));
        let (is_mirrored, is_odd) = (remainder >= n, period_count % 2 != 0);
        let (is_negated, wall_counts) = match negates {
            [true, true] => (is_mirrored, [-period_count, period_count + i64::from(is_mirrored)]),
            [true, false] => (is_odd, [is_odd.into(), 0]),
            [false, true] => (is_odd != is_mirrored, [0, (is_odd != is_mirrored).into()]),
            [false, false] => (false, [0; 2]),
        };
        (if is_mirrored { 2 * n - 1 - high_skip - remainder } else { remainder }, is_negated, wall_counts)
    } else if index < 0 && mirrors[0] {
        (low_skip - 1 - index, negates[0], [1, 0])
    } else if index >= n && mirrors[1] {
        (2 * n - 1 - high_skip - index, negates[1], [0, 1])
    } else {
        (index, false, [0; 2])
    };
    let cell = match rules[usize::from(index >= n)] {
        _ if (0..n).contains(&index) => Cell::Inside(index),
        Some(Rule::Constant(value)) => Cell::Constant(value),
        Some(Rule::Halo) => Cell::Halo(index),
        _ => Cell::Inside(index.clamp(0, n - 1)),
    };
    let count_walls =
        |side: usize| if let Some(Rule::AntisymmetricAbout(_)) = rules[side] { wall_counts[side] } else { 0 };
    FoldedIndex { cell, is_negated, wall_counts: [count_walls(0), count_walls(1)] }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Applies the language's own definition, which folds repeatedly.
    fn fold_stepwise(index: i64, cells: &[i64], rules: Rules<i64>) -> i64 {
        let n = cells.len() as i64;
        let (rule, mirror, inward) =
            if index < 0 { (rules[0], -1 - index, 1) } else { (rules[1], 2 * n - 1 - index, -1) };
        let recurse = |index| fold_stepwise(index, cells, rules);
        match rule.unwrap() {
            _ if (0..n).contains(&index) => cells[index as usize],
            Rule::Reflect if n == 1 && rules == [Some(Rule::Reflect); 2] => cells[0],
            Rule::Reflect => recurse(mirror + inward),
            Rule::Symmetric => recurse(mirror),
            Rule::Antisymmetric => -recurse(mirror),
            Rule::AntisymmetricAbout(wall) => 2 * wall - recurse(mirror),
            Rule::Constant(value) => value,
            Rule::Edge | Rule::Wrap | Rule::Halo => recurse(index.clamp(0, n - 1)),
        }
    }

    #[test]
    fn every_pair_of_rules_matches_stepwise_folding() {
        let sides = |value| {
            use Rule::*;
            [Edge, Symmetric, Antisymmetric, AntisymmetricAbout(value), Reflect, Constant(value)]
        };
        for rules in sides(1000).into_iter().flat_map(|low| sides(70_000).map(|high| [Some(low), Some(high)]))
        {
            for (cells, index) in [&[3][..], &[3, 5], &[3, 5, 11]]
                .into_iter()
                .flat_map(|cells| (-25..25).map(move |index| (cells, index)))
            {
                let FoldedIndex { cell, is_negated, wall_counts } =
                    fold_index(index, cells.len() as i64, rules);
                let value = match cell {
                    Cell::Inside(index) | Cell::Halo(index) => cells[index as usize],
                    Cell::Constant(value) => value,
                };
                let value = if is_negated { -value } else { value }
                    + 2000 * wall_counts[0]
                    + 140_000 * wall_counts[1];
                assert_eq!(value, fold_stepwise(index, cells, rules), "{rules:?} at {index} of {cells:?}");
            }
        }
    }
}
