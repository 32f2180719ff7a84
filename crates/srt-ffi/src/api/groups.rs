//! Groups, which libsrt also calls bonding.

use std::{
    ffi::{c_int, c_void},
    ptr,
};

use libc::sockaddr;

use super::{call, pointers, socket, status};
use crate::{
    abi::{SRT_ERRNO::*, SRT_SOCKOPT::*, *},
    error::Result,
    group::{self, MemberData, Target},
    options::{self, Value},
    port,
    socket::{Phase, Socket},
};

/// `group_type` is an `SRT_GROUP_TYPE`.
#[unsafe(no_mangle)]
pub extern "C" fn srt_create_group(group_type: c_int) -> SRTSOCKET {
    call(SRT_INVALID_SOCK, || group::create(group_type))
}

#[unsafe(no_mangle)]
pub extern "C" fn srt_groupof(member: SRTSOCKET) -> SRTSOCKET {
    call(SRT_INVALID_SOCK, || {
        let group = match &socket(member)?.lock().phase {
            Phase::Member(member) => member.group.upgrade(),
            _ => None,
        };
        Ok(group.ok_or_else(|| SRT_EINVPARAM.because("the socket is in no group"))?.id)
    })
}

/// `*len` is the room, and becomes the number of members. Those that run get `result`.
pub(super) unsafe fn list(
    group: &Socket,
    output: *mut SRT_SOCKGROUPDATA,
    len: &mut usize,
    result: c_int,
) -> Result<usize> {
    let members = group::members(group);
    let (count, room) = (members.len(), std::mem::replace(len, members.len()));
    if output.is_null() {
        return Ok(0);
    } else if count > room {
        return Err(SRT_ELARGEMSG.because(format!("the group has {count} members")));
    }
    for (at, MemberData { id, peer, status, weight, member_status, token }) in
        members.into_iter().enumerate()
    {
        let result = match member_status {
            SRT_MemberStatus::SRT_GST_RUNNING => result,
            SRT_MemberStatus::SRT_GST_BROKEN => SRT_ERROR,
            _ => 0,
        };
        let peeraddr = pointers::storage(Some(peer));
        let data = SRT_SOCKGROUPDATA {
            id,
            peeraddr,
            sockstate: status,
            weight,
            memberstate: member_status,
            result,
            token,
        };
        // SAFETY: the contract, and there is room. What the array held is not read.
        unsafe { output.add(at).write(data) };
    }
    Ok(count)
}

/// `*inoutlen` is the room, and becomes the number of members. `output` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_group_data(
    group: SRTSOCKET,
    output: *mut SRT_SOCKGROUPDATA,
    inoutlen: *mut usize,
) -> c_int {
    call(SRT_ERROR, || {
        let group = socket(group).ok().filter(|group| group.group_kind.is_some());
        let group = group.ok_or_else(|| SRT_EINVPARAM.because("there is no such group"))?;
        // SAFETY: the contract.
        Ok(unsafe { list(&group, output, pointers::place(inoutlen)?, 0)? } as c_int)
    })
}

/// Makes the options of one member. Free them with `srt_delete_config`.
#[unsafe(no_mangle)]
pub extern "C" fn srt_create_config() -> *mut SRT_SOCKOPT_CONFIG {
    Box::into_raw(Box::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_delete_config(config: *mut SRT_SOCKOPT_CONFIG) {
    if !config.is_null() {
        // SAFETY: it comes from `srt_create_config`, and the program gives it up.
        drop(unsafe { Box::from_raw(config) });
    }
}

/// A member can have the options of its UDP socket for itself, and takes the others from its group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_config_add(
    config: *mut SRT_SOCKOPT_CONFIG,
    option: c_int,
    contents: *const c_void,
    len: c_int,
) -> c_int {
    status(|| {
        // SAFETY: the contract.
        let (config, bytes) =
            unsafe { (pointers::place(config)?, pointers::items(contents.cast(), len)?) };
        let row = options::row(option)?;
        match row.id {
            SRTO_BINDTODEVICE
            | SRTO_IPTOS
            | SRTO_IPTTL
            | SRTO_UDP_RCVBUF
            | SRTO_UDP_SNDBUF
            | SRTO_GROUPMINSTABLETIMEO => config.0.set(row, Value::decode(row, bytes)?),
            id => Err(SRT_EINVPARAM.because(format!("{id:?} can only be set for the whole group"))),
        }
    })
}

/// `src` may be null. An address that cannot be used shows in `errorcode`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_prepare_endpoint(
    src: *const sockaddr,
    dst: *const sockaddr,
    namelen: c_int,
) -> SRT_SOCKGROUPCONFIG {
    let addresses = call(None, || {
        // SAFETY: the contract.
        let address = |pointer| unsafe { pointers::address(pointer, namelen) };
        let remote = address(dst)?;
        Ok(Some((if src.is_null() { port::any_for(remote) } else { address(src)? }, remote)))
    });
    SRT_SOCKGROUPCONFIG {
        id: SRT_INVALID_SOCK,
        srcaddr: pointers::storage(addresses.map(|it| it.0)),
        peeraddr: pointers::storage(addresses.map(|it| it.1)),
        weight: 0,
        config: ptr::null_mut(),
        errorcode: addresses.map_or(SRT_EINVPARAM, |_| SRT_SUCCESS) as c_int,
        token: -1,
    }
}

/// Connects members, and returns one of them. If the group blocks, that is the first to connect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn srt_connect_group(
    group: SRTSOCKET,
    members: *mut SRT_SOCKGROUPCONFIG,
    count: c_int,
) -> c_int {
    call(SRT_ERROR, || {
        // SAFETY: the contract.
        let (group, configs) = (socket(group)?, unsafe { pointers::items_mut(members, count)? });
        let target = |config: &SRT_SOCKGROUPCONFIG| {
            let remote = pointers::stored_address(&config.peeraddr)?;
            Ok(Target {
                local: pointers::stored_address(&config.srcaddr)?,
                remote: remote.ok_or_else(|| SRT_EINVPARAM.because("a member has no address"))?,
                weight: config.weight,
                // SAFETY: the contract.
                options: unsafe { config.config.as_ref() }
                    .map(|it| it.0.clone())
                    .unwrap_or_default(),
                token: config.token,
            })
        };
        let mut targets = configs.iter().map(target).collect::<Result<Vec<_>>>()?;
        let members = group::add(&group, &mut targets)?;
        let outcome = group::await_any(&group, &members);
        for ((config, target), member) in configs.iter_mut().zip(targets).zip(members) {
            let id = member.and_then(|member| match &member.lock().phase {
                Phase::Member(it) => {
                    it.end.as_ref().map_or(Ok(member.id), |end| Err(end.0.clone()))
                }
                _ => Err(SRT_ESCLOSED.into()),
            });
            config.errorcode =
                id.as_ref().map_or_else(|error| error.code, |_| SRT_SUCCESS) as c_int;
            (config.id, config.token) = (id.unwrap_or(SRT_INVALID_SOCK), target.token);
        }
        outcome
    })
}
