//! A chain node whose peer manager says goodbye with three codes of its own, and a peer that acts on each.
//!
//!     cargo run -p closecode-examples --bin chain
//!
//! It prints what the peer sees and does:
//!
//! | The node            | It says         | The peer                          |
//! |---------------------|-----------------|-----------------------------------|
//! | is still syncing    | `STILL_SYNCING` | backs off, and returns            |
//! | takes its slot back | `SLOT_EXPIRED`  | redials when it has a transaction |
//! | has forked          | `WRONG_FORK`    | stays away                        |

mod node;
mod peer;
mod peer_manager;
mod protocol;
mod tasks;

use std::error::Error;

use tokio::sync::oneshot;

use crate::{node::Node, tasks::TaskManager};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let tasks = TaskManager::new()?;
    let (node, address) = tasks.block_on(Node::listen(tasks.spawner()))?;
    let (stop, stopped) = oneshot::channel();
    tasks.spawner().spawn(node.run(stopped));

    // The peer would be another process. It has a runtime of its own, and the usual executor.
    let outcome = tokio::runtime::Runtime::new()?.block_on(peer::run(address));

    drop(stop);
    tasks.join();
    println!("the node has stopped, and so have its tasks");
    outcome
}
