# Tasks that need only a shell and gzip. Their watts are left to be learned.
- {name: checksum, cmd: "head -c 200000000 /dev/urandom | cksum", cpu: 1, ram: 32MiB, inst: 2}
- {name: compress, cmd: "head -c 30000000 /dev/urandom | gzip | wc -c", cpu: 1, ram: 32MiB, inst: 2}
