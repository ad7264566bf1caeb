#!/bin/bash
# Unpacks Debian's ZooKeeper, and a Java runtime if the machine has none, for the
# test of zk:// addresses. Nothing is installed. "zookeeper/zookeeper CONFIG"
# then runs a server.
set -euo pipefail

dir=${RHEOTEST_TOOLS:?names the directory for test tools}/zookeeper
[ -x "$dir/zookeeper" ] && exit 0
mkdir -p "$dir/debs"
cd "$dir/debs"

packages=(libzookeeper-java libslf4j-java libdropwizard-metrics-java libsnappy-java libcommons-io-java)
command -v java >/dev/null || packages+=(openjdk-17-jre-headless)
apt-get download "${packages[@]}"
for deb in *.deb; do dpkg -x "$deb" "$dir/root"; done
cd "$dir"
rm -r debs

# The runtime's settings are absolute links into /etc, which dangle once unpacked.
find root -type l -lname '/etc/java-*' | while read -r link; do
	ln -sfn "$dir/root$(readlink "$link")" "$link"
done

cat >zookeeper.new <<'SCRIPT'
#!/bin/bash
root=$(dirname "$0")/root
java=$(command -v "$root"/usr/lib/jvm/java-17-openjdk-*/bin/java java | head -1)
classes=
for jar in zookeeper zookeeper-jute slf4j-api slf4j-nop metrics-core snappy-java commons-io; do
	classes+=$root/usr/share/java/$jar.jar:
done
exec "$java" -Xmx128m -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Dzookeeper.admin.enableServer=false \
	-cp "$classes" org.apache.zookeeper.server.ZooKeeperServerMain "$@"
SCRIPT
chmod +x zookeeper.new
mv zookeeper.new zookeeper
