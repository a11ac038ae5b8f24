# The server's configuration: see headrace(1). After a change, run `systemctl reload headrace`, and
# look for its answer in `journalctl -u headrace`.

# Any option of `headrace serve`, without its dashes.
listen: 127.0.0.1:8642
listen-pg: 127.0.0.1:5433
# memory: 4G
# tls-certificate: /etc/headrace/chain.pem
# tls-key: /etc/headrace/key.pem

# tables:
#   events: /var/lib/headrace/events
# views:
#   recent: SELECT * FROM events WHERE ts > now() - INTERVAL 1 day

# Without users, only root and the user headrace are answered.
# users:
#   ana:
#     password: THE OUTPUT OF headrace secret password
#     read: [events, recent]
