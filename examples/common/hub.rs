//! Files from Hugging Face. Each is downloaded once, and then found in the cache with no network.

use std::{
    env, fs,
    path::PathBuf,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use hf_hub::{
    HFClientBuilder, HFClientSync, HFResult,
    progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler},
    split_id,
};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Hub {
    client: HFClientSync,
    /// How long the server may stay silent. A download that keeps moving may take any time.
    patience: Duration,
}

/// What the thread that downloads tells the one that waits.
enum News {
    Size(u64),
    Received(u64),
    Finished(HFResult<PathBuf>),
}

impl Hub {
    /// The client follows `HF_HOME`, `HF_ENDPOINT` and `HF_TOKEN` by itself.
    pub fn new(client: HFClientBuilder) -> Result<Self> {
        let patience = match env::var("HF_HUB_DOWNLOAD_TIMEOUT") {
            Ok(seconds) => Duration::from_secs(seconds.parse().with_context(|| {
                format!("HF_HUB_DOWNLOAD_TIMEOUT is {seconds:?}, not a whole number of seconds")
            })?),
            Err(_) => PATIENCE,
        };
        Ok(Self { client: client.build_sync()?, patience })
    }

    /// The path of a repository's file in the cache.
    pub fn fetch(&self, [repository, file]: [&'static str; 2]) -> Result<PathBuf> {
        let (owner, name) = split_id(repository);
        let model = self.client.model(owner, name);
        if let Ok(path) = model.download_file().filename(file).local_files_only(true).send() {
            return Ok(path);
        }
        // The client has no time-outs, and its first request cannot be given one. So it works on
        // another thread, which this one can give up on.
        let (sender, news) = mpsc::channel();
        thread::spawn(move || {
            let progress = Progress::new(Reporter(sender.clone()));
            let result = model.download_file().filename(file).progress(progress).send();
            sender.send(News::Finished(result)).ok();
        });
        eprint!("Downloading {file} of {repository} ");
        let path = self.wait(&news);
        eprintln!();
        path.with_context(|| format!("cannot download {file} of {repository}"))
    }

    /// Follows a download to its end, and prints each tenth of it that arrives.
    fn wait(&self, news: &mpsc::Receiver<News>) -> Result<PathBuf> {
        let (mut size, mut tenths) = (0, 0);
        loop {
            match news.recv_timeout(self.patience) {
                Ok(News::Size(bytes)) => size = bytes,
                Ok(News::Received(bytes)) if size > 0 && 10 * bytes / size > tenths => {
                    tenths = 10 * bytes / size;
                    eprint!(" {}%", 10 * tenths.min(10));
                }
                Ok(News::Received(_)) => {}
                Ok(News::Finished(path)) => return whole(path?, size),
                Err(RecvTimeoutError::Timeout) => {
                    bail!("the server has sent nothing for {:?}", self.patience)
                }
                Err(RecvTimeoutError::Disconnected) => bail!("the client has stopped"),
            }
        }
    }
}

/// The client stores whatever it is sent, even a page of errors. That must not stay in the cache.
/// A `size` of 0 means that the server named none.
fn whole(path: PathBuf, size: u64) -> Result<PathBuf> {
    let len = fs::metadata(&path)?.len();
    if size == 0 || len == size {
        return Ok(path);
    }
    // The path is a link to the content, where the file system has links.
    let content = fs::canonicalize(&path)?;
    if path.is_symlink() {
        fs::remove_file(&path)?;
    }
    fs::remove_file(content)?;
    bail!("the server sent {len} bytes for a file of {size}")
}

struct Reporter(Sender<News>);

impl ProgressHandler for Reporter {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let news = match event {
            DownloadEvent::Start { total_bytes, .. } => News::Size(*total_bytes),
            DownloadEvent::Progress { files } => {
                News::Received(files.iter().map(|file| file.bytes_completed).sum())
            }
            // Xet, the hub's storage for large files, reports even while nothing arrives, and
            // counts only whole blocks. A stalled transfer ends by Xet's own time-outs.
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                News::Received(*bytes_completed)
            }
            DownloadEvent::Complete => return,
        };
        // After a time-out, nobody listens.
        self.0.send(news).ok();
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::{TcpListener, TcpStream},
        process,
    };

    use super::*;

    const FILE: [&str; 2] = ["owner/model", "weights.bin"];
    const CONTENT: &[u8] = b"twelve bytes";
    const SHORT_PATIENCE: Duration = Duration::from_secs(2);

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Server {
        Sound,
        /// Takes longer than the patience in all, but never between two bytes.
        Slow,
        Silent,
        StallsHalfway,
        HangsUpHalfway,
        SendsAnErrorPage,
    }

    impl Server {
        /// A hub that asks this server, on loopback, and has the cache of this name.
        fn hub(self, cache: &str) -> Hub {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let endpoint = format!("http://{}", listener.local_addr().unwrap());
            thread::spawn(move || listener.incoming().flatten().for_each(|to| self.answer(to)));
            let client = HFClientBuilder::new().endpoint(endpoint).token("test");
            let client = client.cache_dir(folder(cache)).build_sync().unwrap();
            Hub { client, patience: SHORT_PATIENCE }
        }

        fn answer(self, mut to: TcpStream) {
            let lines = BufReader::new(&to).lines().map_while(Result::ok);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let is_head = request[0].starts_with("HEAD");
            let (status, body) = match self {
                Self::Silent => return thread::sleep(10 * SHORT_PATIENCE),
                Self::SendsAnErrorPage if !is_head => ("403 Forbidden", &b"no"[..]),
                _ => ("200 OK", CONTENT),
            };
            let (len, commit) = (body.len(), "0".repeat(40));
            write!(to, "HTTP/1.1 {status}\r\nContent-Length: {len}\r\nETag: \"tag\"\r\n").unwrap();
            write!(to, "X-Repo-Commit: {commit}\r\nConnection: close\r\n\r\n").unwrap();
            for (index, byte) in body.iter().enumerate().filter(|_| !is_head) {
                match self {
                    Self::Slow => thread::sleep(SHORT_PATIENCE / 8),
                    Self::StallsHalfway if index == len / 2 => thread::sleep(10 * SHORT_PATIENCE),
                    Self::HangsUpHalfway if index == len / 2 => return,
                    _ => {}
                }
                to.write_all(&[*byte]).ok();
            }
        }
    }

    fn folder(cache: &str) -> PathBuf {
        env::temp_dir().join(format!("hub-{}-{cache}", process::id()))
    }

    fn read(server: Server, cache: &str) -> Result<Vec<u8>> {
        Ok(fs::read(server.hub(cache).fetch(FILE)?)?)
    }

    #[test]
    fn a_slow_download_succeeds_and_then_needs_no_server() {
        assert_eq!(read(Server::Slow, "slow").unwrap(), CONTENT);
        assert_eq!(read(Server::Silent, "slow").unwrap(), CONTENT);
        fs::remove_dir_all(folder("slow")).unwrap();
    }

    #[test]
    fn a_stalled_server_is_given_up() {
        for server in [Server::Silent, Server::StallsHalfway] {
            let error = format!("{:#}", read(server, "stalled").unwrap_err());
            let want = "cannot download weights.bin of owner/model: the server has sent nothing";
            assert!(error.starts_with(want), "{server:?}: {error}");
        }
        fs::remove_dir_all(folder("stalled")).unwrap();
    }

    #[test]
    fn a_failed_download_leaves_no_broken_file() {
        for server in [Server::HangsUpHalfway, Server::SendsAnErrorPage] {
            assert!(read(server, "failed").is_err(), "{server:?}");
            assert_eq!(read(Server::Sound, "failed").unwrap(), CONTENT, "after {server:?}");
            fs::remove_dir_all(folder("failed")).unwrap();
        }
    }
}
