//! The backend that spreads arrays over MPI ranks.
