//! Shares a node's devices and cores among its ranks.

use std::num::NonZero;

use halogrid_core::{
    Choice, DeviceKind, Error, Features, Halo, Listed, Program, Registry, Result, Selector, Size,
};

use crate::Ranks;

/// What stands for a device that any number of ranks can share: the CPU.
const SHARED_CPU: &str = "-";

/// Names a GPU in the same way for every rank and provider, though each may see other GPUs, or number them otherwise.
fn get_physical_id(device: &Listed, all: &[Listed]) -> String {
    let first = all.iter().find(|other| Some(other.id()) == device.same_as).unwrap_or(device);
    match (&first.info.uuid, &first.info.pci_address) {
        _ if device.info.kind == DeviceKind::Cpu => SHARED_CPU.into(),
        (Some(uuid), _) => u128::from_be_bytes(*uuid).to_string(),
        (None, Some(address)) => address.clone(),
        (None, None) => first.id(),
    }
}

/// Returns the indices into the last of `lists` of GPUs, in the order in which its rank tries them. Each rank takes the
/// best of its GPUs that the fewest earlier ranks have.
fn rank_devices(lists: &[Vec<&str>]) -> Vec<usize> {
    let (mut taken, mut order) = (Vec::new(), Vec::new());
    for gpus in lists {
        order = Vec::from_iter(0..gpus.len());
        order.sort_by_key(|&index| taken.iter().filter(|&&other| other == gpus[index]).count());
        taken.extend(order.first().map(|&index| gpus[index]).filter(|&gpu| gpu != SHARED_CPU));
    }
    order
}

/// Returns the cores that this process may run on, as Linux lists them. Elsewhere no launcher binds ranks.
fn read_cpu_affinity() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or_default().into()
}

impl Ranks {
    /// Divides the cores that this rank may use among the ranks that may use the same ones, unless
    /// `HALOGRID_THREADS` is set. It has to come before any [`Registry`] is used.
    pub fn share_cores(&self) {
        let (node, own) = (self.communicator.split_by_node(), read_cpu_affinity());
        let all = node.all_gather(&own);
        let sharing = |ranks: &[String]| ranks.iter().filter(|&other| *other == own).count();
        let (earlier, ranks) = (sharing(&all[..node.index()]), sharing(&all));
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let share = cores / ranks + usize::from(earlier < cores % ranks);
        halogrid_core::set_default_threads(NonZero::new(share).unwrap_or(NonZero::<usize>::MIN));
    }

    /// Returns the best device that `selector` names, that can run a part of `domain`, and that no earlier rank on
    /// this node has. Any number of ranks can have the CPU. If `selector` does not name that, the
    /// ranks take its GPUs in turn.
    pub fn choose(
        &self,
        registry: &Registry,
        selector: &Selector,
        program: &Program,
        domain: Size,
    ) -> Result<Choice> {
        let (node, listed) = (self.communicator.split_by_node(), registry.candidates(selector)?);
        let gpus = Vec::from_iter(listed.iter().map(|device| get_physical_id(device, &listed)));
        let lists = node.all_gather(&gpus.join(" "));
        let lists = Vec::from_iter(lists[..=node.index()].iter().map(|list| list.split(' ').collect()));
        let split = crate::decompose(domain, self.count(), Halo::NONE)?;
        let size = split.extent(split.parts() - 1).size();
        let mut passed_over = Vec::new();
        for device in rank_devices(&lists).into_iter().map(|index| &listed[index]) {
            let exactly = Selector::Provider(device.provider.clone(), Some(device.index));
            let chosen = match device.info.features.contains(Features::PARTS) {
                true => registry.choose(&exactly, program, Some(size)).map_err(|error| error.to_string()),
                false => Err("it cannot run a part of a split domain".into()),
            };
            match chosen {
                Ok(Choice { device, .. }) => return Ok(Choice { device, passed_over }),
                // The reason is the last line of an error.
                Err(error) => {
                    let reason = error.rsplit_once(&format!("{}: ", device.id())).map_or(&*error, |it| it.1);
                    passed_over.push((device.id(), reason.into()));
                }
            }
        }
        let reasons: String = passed_over.iter().map(|(id, reason)| format!("\n  {id}: {reason}")).collect();
        Err(Error::Unsupported(format!(
            "no device that `{selector}` names can run a part of the program:{reasons}"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the GPU that each rank tries first.
    fn taken<'a>(lists: &[&'a str]) -> Vec<&'a str> {
        let lists = Vec::from_iter(lists.iter().map(|list| Vec::from_iter(list.split(' '))));
        (0..lists.len()).map(|rank| lists[rank][rank_devices(&lists[..=rank])[0]]).collect()
    }

    #[test]
    fn each_rank_takes_the_next_gpu_and_the_rest_share_the_cpu() {
        assert_eq!(taken(&["a b a b - -"; 4]), ["a", "b", "-", "-"]);
        assert_eq!(taken(&["a b"; 5]), ["a", "b", "a", "b", "a"]);
    }

    #[test]
    fn ranks_that_each_see_one_gpu_take_that() {
        assert_eq!(taken(&["a -", "b -", "c -"]), ["a", "b", "c"]);
    }
}
