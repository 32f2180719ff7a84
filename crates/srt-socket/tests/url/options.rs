//! Each option reaches its setter, under each of its names and in each unit.

use std::time::Duration;

use srt_socket::{Cipher, Config, ConfigError, KeyLength, Sealing};

use crate::assert_config;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[test]
fn libsrt_names_have_libsrt_units() -> Result<(), ConfigError> {
    let query = "conntimeo=250&fc=64&linger=7&maxbw=125000&mss=1400&peeridletimeo=2000\
                 &rcvbuf=100000&sndbuf=200000&streamid=a&rcvlatency=300&latency=200&snddropdelay=40\
                 &tsbpdmode=off&tlpktdrop=no&drifttracer=false&nakreport=0&lossmaxttl=9\
                 &minversion=0x010402&payloadsize=188&oheadbw=50&passphrase=0123456789&pbkeylen=24\
                 &enforcedencryption=0&kmpreannounce=10&kmrefreshrate=100&cleartextcontrol=yes\
                 &congestion=live&messageapi=1&transtype=live";
    let expected = Config::live()
        .with_connect_timeout(ms(250))?
        .with_flow_window(64)?
        .with_linger(ms(7000))?
        .with_max_bandwidth(125_000)?
        .with_mss(1400)?
        .with_peer_idle_timeout(ms(2000))?
        .with_receive_buffer(100_000)?
        .with_send_buffer(200_000)?
        .with_stream_id("a")?
        .with_peer_latency(ms(200))?
        .with_receive_latency(ms(300))?
        .with_send_drop_delay(Some(ms(40)))?
        .with_timed_delivery(false)
        .with_late_drop(false)
        .with_drift_correction(false)
        .with_repeated_naks(false)
        .with_reorder_tolerance(9)?
        .with_min_peer_version(1, 4, 2)
        .with_payload_size(188)?
        .with_overhead_percent(50)?
        .with_passphrase("0123456789")?
        .with_key_length(KeyLength::Aes192)
        .with_enforced_encryption(false)
        .with_key_refresh(100, 10)?
        .with_cleartext_control(true);
    assert_config(query, &expected);
    Ok(())
}

#[test]
fn ffmpeg_names_work_too() -> Result<(), ConfigError> {
    let query = "connect_timeout=250&ffs=64&pkt_size=188&payload_size=188&enforced_encryption=0\
                 &smoother=live&tsbpd=0&tsbpddelay=200000&srt_streamid=a&timeout=7000000";
    let expected = Config::live()
        .with_connect_timeout(ms(250))?
        .with_flow_window(64)?
        .with_payload_size(188)?
        .with_enforced_encryption(false)
        .with_timed_delivery(false)
        .with_latency(ms(200))?
        .with_stream_id("a")?
        .with_peer_idle_timeout(ms(7000))?;
    assert_config(query, &expected);
    Ok(())
}

#[test]
fn suffixes_name_other_units() -> Result<(), ConfigError> {
    let live = Config::live;
    for (query, expected) in [
        ("latency=200000us", live().with_latency(ms(200))?),
        ("latency=200ms", live().with_latency(ms(200))?),
        ("latency=1.5s", live().with_latency(ms(1500))?),
        ("latency=65535", live().with_latency(ms(65_535))?),
        ("linger=500ms", live().with_linger(ms(500))?),
        ("maxbw=10Mbps", live().with_max_bandwidth(1_250_000)?),
        ("maxbw=800kbit/s", live().with_max_bandwidth(100_000)?),
        ("maxbw=2MB/s", live().with_max_bandwidth(2_000_000)?),
        ("maxbw=2M", live().with_max_bandwidth(2_000_000)?),
        ("rcvbuf=8MiB", live().with_receive_buffer(8 << 20)?),
        ("oheadbw=30%", live().with_overhead_percent(30)?),
        ("minversion=1.5.0", live().with_min_peer_version(1, 5, 0)),
    ] {
        assert_config(query, &expected);
    }
    Ok(())
}

#[test]
fn options_that_depend_on_others_and_special_values() -> Result<(), ConfigError> {
    let live = Config::live;
    for (query, expected) in [
        ("transtype=file", Config::stream()),
        ("messageapi=1&transtype=file&congestion=file", Config::message()),
        ("maxbw=0", live().with_measured_input_bandwidth(0)),
        ("maxbw=0&inputbw=0&mininputbw=5000", live().with_measured_input_bandwidth(5000)),
        ("inputbw=5000&maxbw=0", live().with_input_bandwidth(5000)?),
        ("inputbw=5000", live().with_input_bandwidth(5000)?),
        ("inputbw=5000&maxbw=-1", live()),
        ("snddropdelay=-1", live().with_send_drop_delay(None)?),
        ("payloadsize=0", live().with_payload_size(1456)?),
        ("kmrefreshrate=101", live().with_key_refresh(101, 50)?),
        ("kmrefreshrate=0&kmpreannounce=0&pbkeylen=0&passphrase=&streamid=", live()),
        (
            "cryptomode=0&packetfilter=&groupconnect=0&retransmitalgo=1&maxrexmitbw=-1&timeout=-1",
            live(),
        ),
    ] {
        assert_config(query, &expected);
    }
    Ok(())
}

#[test]
fn fec_ciphers_and_sealing() -> Result<(), ConfigError> {
    let filter = "fec,cols:10,rows:-5,layout:even,arq:never";
    assert_config(&format!("packetfilter={filter}"), &Config::live().with_packet_filter(filter)?);
    let secret = || Config::live().with_passphrase("0123456789");
    for (query, expected) in [
        ("cryptomode=auto&sealing=preferred", secret()?),
        ("cryptomode=1", secret()?.with_cipher(Cipher::Ctr)),
        (
            "cryptomode=aes-ctr&sealing=off",
            secret()?.with_cipher(Cipher::Ctr).with_sealing(Sealing::Off),
        ),
        ("cryptomode=2", secret()?.with_cipher(Cipher::Gcm)),
        ("cryptomode=AES-GCM", secret()?.with_cipher(Cipher::Gcm)),
        ("sealing=required", secret()?.with_sealing(Sealing::Required)),
    ] {
        assert_config(&format!("{query}&passphrase=0123456789"), &expected);
    }
    Ok(())
}

#[test]
fn stream_ids_arrive_as_they_were_meant() -> Result<(), ConfigError> {
    for (typed, meant) in [
        ("#!::r=live/0,m=publish", "#!::r=live/0,m=publish"),
        ("%23!%3A%3Ar%3Dlive%2F0%2Cm%3Dpublish", "#!::r=live/0,m=publish"),
        ("publish:path:user:pass", "publish:path:user:pass"),
        ("test?k1=v1%26k2=v2", "test?k1=v1&k2=v2"),
        ("a+b,100%,%zz,%C3%A9,%2523", "a+b,100%,%zz,é,%23"),
    ] {
        let expected = Config::live().with_stream_id(meant)?.with_latency(ms(200))?;
        assert_config(&format!("streamid={typed}&latency=200"), &expected);
    }
    Ok(())
}
