//! Chooses the tables that a question needs together.
//!
//! A long question names several tables, and needs others only to join them. So each of the best hits is grown into a
//! group that answers as much of the question as it can, and the tables of the best groups come first.

use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::rank::{Fit, Hit};

/// How many of the best hits are grown into groups, and the least share of the best score that they have.
const ANCHORS: usize = 24;
const LEAST_ANCHOR: f32 = 0.02;
/// How many of the best hits can be added to a group.
const CANDIDATES: usize = 400;
/// How many tables are added to a group for their own words.
const MAX_ADDED: usize = 6;
/// What a table's words are worth to a group, if it is one, two or three joins away.
const CLOSENESS: [f32; 3] = [1.0, 0.8, 0.6];
/// The same if it may join in a way that is not known, and if it surely does not.
const LOOSE: f32 = 0.6;
const APART: f32 = 0.15;
/// A table is added only if it brings this share of what the group has.
const LEAST_GAIN: f32 = 0.08;
/// The higher this is, the more the best group outweighs the next.
const SHARPNESS: f32 = 5.0;
/// What a table gets for being a member's parent, which often has the name for a code, and for being its child.
const PARENT: f32 = 0.5;
const CHILD: f32 = 0.15;
/// How much a table's own score counts, beside its groups.
const OWN_SHARE: f32 = 0.8;
/// What it gets if the question has all of its name.
const NAMED: f32 = 0.2;

/// A table that is needed less than this is left out.
const FLOOR: f32 = 0.11;

struct Group {
    /// Each table, and how surely the group needs it.
    members: Vec<(usize, f32)>,
    worth: f32,
}

/// The places of the hits and of the tables that join them, best first. `hits` are best first too.
pub fn choose(hits: &[Hit], graph: &Graph) -> Vec<usize> {
    let Some(best_hit) = hits.first() else { return Vec::new() };
    let candidates = &hits[..hits.len().min(CANDIDATES)];
    let anchors = hits.iter().take(ANCHORS).filter(|hit| hit.score >= LEAST_ANCHOR * best_hit.score);
    let groups: Vec<_> = anchors.map(|anchor| grow(anchor, candidates, graph)).collect();
    let best_worth = groups.iter().map(|group| group.worth).fold(f32::MIN_POSITIVE, f32::max);

    let mut needs = FxHashMap::<usize, f32>::default();
    let mut raise = |table: usize, need: f32| {
        let known = needs.entry(table).or_default();
        *known = known.max(need);
    };
    for group in &groups {
        let weight = (group.worth / best_worth).powf(SHARPNESS);
        for &(table, need) in &group.members {
            raise(table, weight * need);
            for join in graph.joins_of(table) {
                raise(join.other_than(table), weight * need * if join.child == table { PARENT } else { CHILD });
            }
        }
    }
    for hit in hits {
        *needs.entry(hit.place).or_default() +=
            OWN_SHARE * (hit.score / best_hit.score).sqrt() + NAMED * hit.named.powi(3);
    }
    let mut chosen: Vec<_> = needs.into_iter().filter(|(_, need)| *need >= FLOOR).collect();
    chosen.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    chosen.into_iter().map(|(table, _)| table).collect()
}

fn grow(anchor: &Hit, candidates: &[Hit], graph: &Graph) -> Group {
    let mut covered = anchor.strengths;
    let mut group = Group { members: vec![(anchor.place, 1.0)], worth: covered.iter().sum() };
    for _ in 0..MAX_ADDED {
        let tables: Vec<_> = group.members.iter().map(|(table, _)| *table).collect();
        let reached = graph.around(&tables, CLOSENESS.len(), |_| true);
        let gain = |hit: &Hit| {
            let closeness = match reached.get(&hit.place) {
                Some((distance, _)) => CLOSENESS[distance.saturating_sub(1)],
                None if graph.may_join_unseen(anchor.place, hit.place) => LOOSE,
                None => APART,
            };
            beyond(&hit.strengths, &covered) * closeness
        };
        let best = candidates.iter().rev().map(|hit| (gain(hit), hit)).max_by(|one, other| one.0.total_cmp(&other.0));
        let Some((gain, hit)) = best.filter(|(gain, _)| *gain > LEAST_GAIN * group.worth) else { break };

        // Even a table that brings little was asked for.
        let need = (gain / group.worth).min(1.0).powf(0.15);
        group.members.push((hit.place, need));
        let mut step = reached.get(&hit.place);
        while let Some((2.., between)) = step {
            group.members.push((*between, need));
            step = reached.get(between);
        }
        group.worth += gain;
        for (covered, strength) in covered.iter_mut().zip(&hit.strengths) {
            *covered = covered.max(*strength);
        }
    }
    group
}

/// What a table has of the question that is not yet covered.
fn beyond(strengths: &Fit, covered: &Fit) -> f32 {
    strengths.iter().zip(covered).map(|(strength, covered)| (strength - covered).max(0.0)).sum()
}
