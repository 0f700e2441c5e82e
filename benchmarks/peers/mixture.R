# NIMBLE on a Dirichlet process mixture: Rscript mixture.R DATA.txt ITERATIONS OUT.txt
# It writes the number of blocks in each draw, and prints the seconds of sampling, after compilation and warm-up.
suppressMessages(library(nimble))
arguments <- commandArgs(trailingOnly = TRUE)
x <- scan(arguments[1], quiet = TRUE)
n <- length(x)
room <- 50
code <- nimbleCode({
  alpha ~ dgamma(1, 1)
  z[1:n] ~ dCRP(alpha, size = n)
  for (k in 1:room) {
    v[k] ~ dinvgamma(2, scale = 2)
    mu[k] ~ dnorm(20, var = v[k] / 0.01)
  }
  for (i in 1:n) x[i] ~ dnorm(mu[z[i]], var = v[z[i]])
})
set.seed(1)
start <- list(alpha = 1, z = sample(5, n, replace = TRUE), v = rep(2, room), mu = rnorm(room, 20, 5))
model <- nimbleModel(code, list(n = n, room = room), list(x = x), start)
sampler <- compileNimble(model, buildMCMC(configureMCMC(model, monitors = "z", print = FALSE)))[[2]]
invisible(sampler$run(500, progressBar = FALSE))
seconds <- system.time(sampler$run(as.integer(arguments[2]), reset = FALSE, resetMV = TRUE, progressBar = FALSE))
write(apply(as.matrix(sampler$mvSamples), 1, function(labels) length(unique(labels))), arguments[3], ncolumns = 1)
cat("\n", seconds[["elapsed"]], "\n")
