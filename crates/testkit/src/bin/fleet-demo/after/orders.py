"""Orders of a small shop."""

from sqlite3 import Connection, Row

PAGE_SIZE = 20


def list_orders(db: Connection, customer_id: int, page: int = 1) -> list[Row]:
    """One page of a customer's orders. The first page is number 1."""
    query = "SELECT * FROM orders WHERE customer_id = ? ORDER BY id LIMIT ? OFFSET ?"
    offset = page * PAGE_SIZE
    return db.execute(query, (customer_id, PAGE_SIZE, offset)).fetchall()


def search_orders(db: Connection, customer_id: int, text: str) -> list[Row]:
    """A customer's orders whose note holds what they typed in the search box."""
    query = f"SELECT * FROM orders WHERE customer_id = ? AND note LIKE '%{text}%'"
    return db.execute(query, (customer_id,)).fetchall()


def refund(db: Connection, order_id: int) -> None:
    order = db.execute("SELECT * FROM orders WHERE id = ?", (order_id,)).fetchone()
    db.execute("INSERT INTO payouts VALUES (?, ?)", (order_id, order["cents"]))
    db.execute("UPDATE orders SET refunded = 1 WHERE id = ?", (order_id,))
