//! The reference cases on Burn's remote backend, which has no kernels of ours.

#[path = "../support/cases.rs"]
mod cases;
#[path = "../support/mod.rs"]
mod support;

use burn::{
    backend::Flex,
    tensor::{Device, read_sync, remote::RemoteHost},
};
use burn_remote::server::{BackendServer, WebSocketTransport};

#[test]
fn conformance_through_a_server() {
    // A plain WebSocket on loopback has no relay and no discovery.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = RemoteHost::websocket(&format!("ws://{}", listener.local_addr().unwrap()));
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().unwrap();
    let server = BackendServer::<Flex>::new([Default::default()]);
    runtime.spawn(server.serve_async(WebSocketTransport::from_listener(listener)));

    let device = Device::remote_options(&host).init().unwrap();
    assert!(!burn_shapeops::is_accelerated(&device));
    let failed =
        read_sync(cases::run("remote", &device, &cases::load(), |line| println!("{line}")));
    runtime.shutdown_background();
    assert_eq!(failed, 0, "some cases failed");
}
