//! `deploy/` on a real API server and Job controller. With no kubelet, the pods' commands run as local processes.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::command::{Finished, Workspace};
use crate::live::{UsersServers, finish};
use crate::shards::seconds_from_now;
use crate::{DB, Need, RABBITMQ, REDIS, trials};

pub fn all() -> Vec<Trial> {
    trials![the_jobs_run_three_shards_and_merge_them: [
        DB, REDIS, RABBITMQ, Need::Time,
        Need::Program("etcd"), Need::Program("kube-apiserver"), Need::Program("kube-controller-manager"), Need::Program("kubectl")
    ]]
}

struct Cluster {
    folder: Workspace,
    daemons: Vec<Child>,
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in &mut self.daemons {
            daemon.kill().and_then(|()| daemon.wait()).unwrap();
        }
    }
}

impl Cluster {
    fn start() -> Self {
        let mut cluster = Self { folder: Workspace::new(), daemons: Vec::new() };
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [client, peer, api] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let keys = rcgen::generate_simple_self_signed(["localhost".to_string()]).unwrap();
        let token = rand::random::<u128>();
        let config = format!(
            "{{apiVersion: v1, kind: Config, current-context: test, users: [{{name: test, user: {{token: 't{token}'}}}}],
             clusters: [{{name: test, cluster: {{server: 'https://127.0.0.1:{api}', tls-server-name: localhost, certificate-authority: cert.pem}}}}],
             contexts: [{{name: test, context: {{cluster: test, user: test}}}}]}}"
        );
        let folder = cluster
            .folder
            .write("config", format!("---\n{config}"))
            .write("tokens", format!("t{token},test,test,system:masters"));
        folder.write("key.pem", keys.signing_key.serialize_pem()).write("cert.pem", keys.cert.pem());
        cluster.daemon(&format!(
            "etcd --listen-client-urls http://127.0.0.1:{client} --advertise-client-urls http://127.0.0.1:{client} --listen-peer-urls http://127.0.0.1:{peer}"
        ));
        cluster.daemon(&format!(
            "kube-apiserver --etcd-servers http://127.0.0.1:{client} --bind-address 127.0.0.1 --secure-port {api}
             --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24
             --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens --authorization-mode RBAC
             --service-account-key-file cert.pem --service-account-signing-key-file key.pem --service-account-issuer test
             --disable-admission-plugins ServiceAccount"
        ));
        eventually(|| {
            (cluster.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted").code
                == Some(0))
            .then_some(())
        });
        cluster.daemon("kube-controller-manager --kubeconfig config --controllers job --leader-elect=false --secure-port 0");
        cluster
    }

    fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.folder.path("")).env("HOME", self.folder.path(""));
        command
    }

    fn daemon(&mut self, line: &str) {
        self.daemons.push(self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }

    fn kubectl(&self, arguments: &str) -> Finished {
        self.command(&format!("kubectl --kubeconfig config {arguments}")).output().unwrap().into()
    }

    fn pods_of(&self, name: &str, count: usize) -> Vec<Value> {
        let file = format!("{}/deploy/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        self.kubectl(&format!("apply --validate=strict --filename '{file}'")).exits(0);
        eventually(|| {
            let pods =
                self.kubectl(&format!("get pods --selector job-name=simulate-{name} --output json")).json();
            pods["items"].as_array().filter(|pods| pods.len() == count).cloned()
        })
    }
}

fn eventually<T>(look: impl Fn() -> Option<T>) -> T {
    (0..120)
        .find_map(|_| {
            look().or_else(|| {
                sleep(Duration::from_millis(500));
                None
            })
        })
        .expect("the cluster did not get there in a minute")
}

fn the_jobs_run_three_shards_and_merge_them() {
    let (cluster, servers) = (Cluster::start(), UsersServers::start());
    let (shards, merge) = (cluster.pods_of("shards", 3), cluster.pods_of("merge", 1));
    let misspelt = fs::read_to_string("deploy/merge.yaml").unwrap().replace("backoffLimit", "backofLimit");
    cluster.folder.write("misspelt.yaml", misspelt);
    cluster.kubectl("apply --validate=strict --filename misspelt.yaml").exits(1).says("backofLimit");

    let at = seconds_from_now(5).to_string();
    let run = |pod: &Value| {
        let container = &pod["spec"]["containers"][0];
        let index = pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"].as_str();
        assert_eq!(index.is_some(), container["env"][0]["name"] == "JOB_COMPLETION_INDEX");
        let words = ["command", "args"].iter().flat_map(|key| container[key].as_array().unwrap());
        let expanded = |word: &Value| {
            let word = word.as_str().unwrap().replace("$(JOB_COMPLETION_INDEX)", index.unwrap_or_default());
            word.replace("$(START_AT)", &at).replace("/results/", "results/")
        };
        let words: Vec<String> = words.map(expanded).collect();
        let mut command = cluster.folder.program(&words[0]);
        command
            .args(&words[1..])
            .env("SIMULATE_DB_URL", servers.0[0].url())
            .env("SIMULATE_AMQP_URL", servers.0[2].url());
        command.spawn().unwrap()
    };
    for shard in shards.iter().map(run).collect::<Vec<_>>() {
        finish(shard).exits(0);
    }
    finish(run(&merge[0])).exits(0).says("the sum of 3 shards").says("3,000 orders/s");
}
