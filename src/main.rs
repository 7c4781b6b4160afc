fn main() -> std::process::ExitCode {
    ordersim::cli::main()
}
