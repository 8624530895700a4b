"""One package for each model family. `config.registry` lists them, and nothing else imports one."""
