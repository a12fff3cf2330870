headrace completion fish | source
